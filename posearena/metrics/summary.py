"""From per-joint figures to totals and the papers' columns."""

import numpy as np

from posearena.structures.means import known_mean

Figures = dict[str, np.ndarray]  # Each metric's (K,) values.

COUNTS = ("misses", "false_positives", "switches")  # Of errors. Every other metric is a rate.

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
        name: int(values[joints].sum()) if name in COUNTS else float(known_mean(values[joints]))
        for name, values in figures.items()
    }


def body_part_table(
    joints: dict[str, dict[str, float]], official: dict[str, float]
) -> dict[str, float]:
    """`Scores.table`, from the fields of these names."""
    table = {}
    for name, prefix in _PREFIXES.items():
        if name in joints:
            for column, members in _PARTS.items():
                if values := [joints[name][joint] for joint in members if joint in joints[name]]:
                    table[prefix + column] = sum(values) / len(values)
            table[f"{prefix}Total"] = official[name]
    return table | {col: official[name] for name, col in _TOTALS_ONLY.items() if name in official}
