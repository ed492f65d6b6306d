"""The recipe's key `variants`: one trained model, entered in several ways."""

import json
import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from posearena.benchmarks.tracks import Steps
from posearena.errors import InputError
from posearena.inference import Testing
from posearena.inference.detectors import DetectorSettings
from posearena.recipes.reading import beside
from posearena.settings import flatten, nested, once, settings_of, take

MOST_TUNED = 100


@dataclass(frozen=True)
class Variant:
    """One entry that is a network. The name of a model of the recipe stands for its checkpoint.

    Args:
        model: One of the recipe's `models` or `checkpoints`. By default, the one of the same name.
        testing: Laid over that model's own.
        detector: Its settings, or just its source.
        boxes: COCO box results, in place of a detector.
        refiner: A single-person model.
        tune: Values for settings of `testing.decoding`. The best on training pictures are used,
            unless that key gives one.
        tracker: The steps that its trackers take, on a video dataset.
    """

    model: str
    testing: dict[str, Any] = field(default_factory=dict)
    detector: DetectorSettings | None = None
    boxes: str | None = None
    refiner: str | None = None
    tune: dict[str, list[Any]] = field(default_factory=dict)
    tracker: Steps = field(default_factory=Steps)

    def __post_init__(self) -> None:
        Testing().changed(self.testing)
        if self.detector and self.boxes:
            raise InputError("give either boxes or a detector")
        if not 0 < math.prod(map(len, self.tune.values())) <= MOST_TUNED:
            raise InputError(f"tune takes from 1 to {MOST_TUNED} combinations of values")

    @property
    def networks(self) -> tuple[str, ...]:
        """The models whose weights it runs."""
        sources = self.detector.sources if self.detector else ()
        return self.model, *filter(None, [self.refiner]), *sources

    def decoding(self, settings: Mapping[str, Any]) -> "Variant":
        """With these settings of its decoder."""
        decoding = {**self.testing.get("decoding", {}), **settings}
        return replace(self, testing=self.testing | {"decoding": decoding})

    def arguments(self, place: Callable[[str], str], needs_boxes: bool) -> tuple[str, ...]:
        """The same as a command line. `place` gives a model's path.

        Boxes from a file or from the truth fit no other pictures, so a `DETECTOR` stands for them.
        """
        settings = {f"testing.{key}": value for key, value in flatten(self.testing)}
        sources = ["DETECTOR"] if needs_boxes else []
        if self.detector:
            sources, plain = list(map(place, self.detector.sources)), DetectorSettings("none")
            own = (item for item in vars(self.detector).items() if item[0] != "source")
            settings |= {f"detector.{key}": v for key, v in own if v != getattr(plain, key)}
        options: list[tuple[str, ...]] = [("--detector", source) for source in sources]
        options += [("--refiner", place(self.refiner))] if self.refiner else []
        for key, value in settings.items():
            if key == "testing.scales":  # It has an option of its own, which takes several words.
                options += [("--scales", *map(str, value))]
            elif key == "testing.mirror":
                options += [] if value is None else [("--mirror" if value else "--no-mirror",)]
            else:
                options.append((f"--{key}", json.dumps(value).strip('"')))
        return place(self.model), *(word for option in options for word in option)

    def over(self, shared: "Variant") -> "Variant":
        """With the testing that is asked of all entries, and any pipeline step that this lacks."""
        boxed = self if self.detector or self.boxes else shared
        testing = nested(dict(flatten(self.testing)) | dict(flatten(shared.testing)))
        refiner = self.refiner or shared.refiner
        asked = testing.get("decoding", {})
        tune = {key: values for key, values in self.tune.items() if key not in asked}
        return Variant(
            self.model, testing, boxed.detector, boxed.boxes, refiner, tune, self.tracker
        )


def read_variants(
    recipe: Path | str, listed: Any, overrides: Mapping[str, Any], models: Container[str]
) -> dict[str, Variant]:
    """`overrides` have keys such as `NAME.testing.mirror`."""
    variants, unused = {}, dict(overrides)
    for key, given in settings_of(dict[Any, dict[str, Any]], listed, "variants").items():
        name, where = str(key), f"variants.{key}"
        if isinstance(given.get("detector"), str | list):
            given = given | {"detector": {"source": given["detector"]}}
        leaves = {"model": name} | once(flatten(given)) | take(unused, f"{name}.")
        variant = settings_of(Variant, nested(leaves), where)
        if variant.model not in models:
            raise InputError(f"{where}: there is no model or checkpoint named {variant.model}")
        if name in models and variant.model != name:
            raise InputError(f"{where} has the name of another model than its own")
        variants[name] = _located(variant, recipe, models)
    if unused:
        raise InputError(f"variants.{min(unused)} names none of the variants")
    return variants


def _located(variant: Variant, recipe: Path | str, models: Container[str]) -> Variant:
    def place(source: str) -> str:
        return source if source in models else str(beside(recipe, source))

    if detector := variant.detector:
        sources, weights = tuple(map(place, detector.sources)), detector.weights
        detector = replace(detector, source=sources, weights=weights and place(weights))
    boxes, refiner = (path and place(path) for path in (variant.boxes, variant.refiner))
    return replace(variant, detector=detector, boxes=boxes, refiner=refiner)


def entered(models: list[str], variants: dict[str, Variant]) -> dict[str, Variant]:
    """Each model that no variant is made of or refined by, and each variant after its model."""
    used = {name for variant in variants.values() for name in (variant.model, variant.refiner)}
    entries = {name: Variant(name) for name in models if name not in used} | variants
    return dict(sorted(entries.items(), key=lambda entry: models.index(entry[1].model)))
