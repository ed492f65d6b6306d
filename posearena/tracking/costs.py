"""The logistic models that turn evidence into log-odds, and their file."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.jsonfiles import read_json
from posearena.outputs import JSON, Kind, opens_with

FORMAT_VERSION = 1
COSTS = Kind("tracker costs", JSON, opens_with(rb'\{"format_version":\d+,"models":\{"'))
Features = Mapping[str, np.ndarray]


class Curve(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One feature's share of the log-odds: straight between the knots, and level beyond them."""

    knots: list[float]
    values: list[float]

    def __post_init__(self) -> None:
        if not self.knots or len(self.knots) != len(self.values):
            raise ValueError("a curve needs one value for each of its knots, and at least one")
        if self.knots != sorted(self.knots):
            raise ValueError("a curve's knots must rise")


class Costs(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A logistic model for nodes and one for each kind of edge: a curve for each named feature.

    Tracked joints that score under `joint_threshold` are withheld.
    """

    format_version: int
    models: dict[str, dict[str, Curve]]
    joint_threshold: float = 0

    def log_odds(self, model: str, features: Features) -> np.ndarray:
        """(N,) for N nodes of being real, or for N edges of joining one person's joints."""
        curves = self.models[model]
        shares = [np.interp(features[name], c.knots, c.values) for name, c in curves.items()]
        return np.sum(shares, axis=0)

    def save(self, path: Path) -> None:
        write_json(path, self)


class _Versioned(msgspec.Struct):
    format_version: int


def _read(path: Path) -> Costs:
    if (version := read_json(path, _Versioned).format_version) != FORMAT_VERSION:
        raise InputError(
            f"{path}: these costs have format version {version}, and this posearena reads "
            f"{FORMAT_VERSION}; run `posearena track fit` again"
        )
    return read_json(path, Costs)


@cache
def default_costs() -> Costs:
    return _read(Path(__file__).with_name("default_costs.json"))


def load_costs(path: Path | str | None) -> Costs:
    """Read a file from `posearena track fit`. Without one, these are the shipped costs."""
    if not path:
        return default_costs()
    costs = _read(Path(path))
    for model, curves in default_costs().models.items():
        if costs.models.get(model, {}).keys() != curves.keys():
            raise InputError(f"{path}: the model {model!r} needs curves for {', '.join(curves)}")
    return costs
