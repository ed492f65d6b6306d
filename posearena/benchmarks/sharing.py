"""Variants that differ only in their decoding or their refiner share the runs of their network."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from posearena.benchmarks.variants import Variant
from posearena.inference import Estimator


def network_run(variant: Variant, estimator: Estimator) -> str:
    """All that the network's outputs depend on, among the variants of one seed."""
    testing = replace(estimator.testing, decoding={}, multicut=False)
    return repr((variant.model, variant.detector, variant.boxes, testing))


def groups(runs: Mapping[str, str]) -> Iterable[list[str]]:
    """The names that have the same `network_run`."""
    found: dict[str, list[str]] = {}
    for name, run in runs.items():
        found.setdefault(run, []).append(name)
    return found.values()
