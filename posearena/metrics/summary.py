"""From per-joint figures to totals, the papers' columns, and the line that explains a gap."""

from collections.abc import Iterable, Mapping

import numpy as np

from posearena.metrics.scores import Scores
from posearena.structures import Skeleton

Figures = dict[str, np.ndarray]  # Each metric's (K,) values.

NEVER_LABELLED = "counts joints that are never labelled ({})"

_COUNTS = ("misses", "false_positives", "switches")
_PARTS = {
    "Head": ("head_top", "head_bottom", "nose"),
    **{
        part.title(): (f"left_{part}", f"right_{part}")
        for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    },
}
_PREFIXES = {"ap": "", "pckh": "", "mota": "MOTA ", "hota": "HOTA "}
_TOTALS_ONLY = {"motp": "MOTP", "precision": "Precision", "recall": "Recall"}


def totals(figures: Figures, joints: np.ndarray | slice = slice(None)) -> dict[str, float]:
    """Over these `joints`: the sum of each count, and the mean of each rate where it is known."""
    return {
        name: int(values[joints].sum()) if name in _COUNTS else _mean(values[joints])
        for name, values in figures.items()
    }


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def counted(reasons: Mapping[str, int]) -> list[str]:
    """The reasons whose count is not 0, with the count in place of `{}`."""
    return [reason.format(f"{count:,}") for reason, count in reasons.items() if count]


def summarise(
    protocol: str,
    skeleton: Skeleton,
    metrics: dict[str, float],
    official: dict[str, float],
    per_joint: Figures,
    quirks: Iterable[str] = (),
    notes: Iterable[str] = (),
) -> Scores:
    """`per_joint` is official. `quirks` say what the kit does, should the two totals differ."""
    joints = {
        name: dict(zip(skeleton.joints, values.tolist(), strict=True))
        for name, values in per_joint.items()
    }
    table = {}
    for name, prefix in _PREFIXES.items():
        if name in joints:
            for column, members in _PARTS.items():
                if values := [joints[name][joint] for joint in members if joint in joints[name]]:
                    table[prefix + column] = sum(values) / len(values)
            table[f"{prefix}Total"] = official[name]
    table |= {column: official[name] for name, column in _TOTALS_ONLY.items() if name in official}
    notes = list(notes)
    if not np.allclose([official[name] for name in metrics], [*metrics.values()], 0, 1e-9, True):
        notes.append(f"`official` differs from `metrics` because the kit {'; '.join(quirks)}.")
    return Scores(protocol, metrics, official, table, tuple(notes), joints)
