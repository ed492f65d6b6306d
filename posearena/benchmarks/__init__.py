"""Comparing models: the harness, timing, and the report."""

from posearena.benchmarks.harness import compare, demo

__all__ = ["compare", "demo"]
