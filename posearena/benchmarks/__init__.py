"""Comparing models: `lineup` says who, `models` runs them, `analysis` judges, `report` tells.

Only `models`, `timing`, `footprint` and `ceiling` need torch. Result files are compared without.
"""

from posearena.benchmarks.harness import compare, demo

__all__ = ["compare", "demo"]
