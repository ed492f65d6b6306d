"""Which entries are ranked, and which of the gaps between them are clear."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb, hypot

import numpy as np

from posearena.benchmarks.results import STARVED, Gap, ModelResult, contenders
from posearena.metrics.bootstrap import RESAMPLES, Estimate, estimate

Samples = Mapping[str, Sequence[np.ndarray]]  # By name: a figure's (1 + B,) samples, for each seed.

FAIR_SHARE = 0.85  # Of the processor time that the best-served rival had.
TIMING_NOISE = 0.025  # Between two copies of a network, as a share of its latency.


def with_starved(models: list[ModelResult]) -> list[ModelResult]:
    """Set apart those whose minutes of training bought less than a rival's did."""
    shares = {m.name: m.cpu_share for m in contenders(models) if m.cpu_share and m.had_minutes}
    fair = FAIR_SHARE * max(shares.values(), default=0)
    return [replace(m, unranked=STARVED) if shares.get(m.name, 1) < fair else m for m in models]


def score_gaps(samples: Samples, models: Mapping[str, ModelResult], count: int) -> list[Gap]:
    """Between every two of `samples`, the highest first, on `count` images or sequences."""
    order = sorted(samples, key=lambda name: -np.mean(samples[name], axis=0)[0])
    gaps, pairs = [], comb(len(order), 2)
    for leader, rival in combinations(order, 2):
        paired = models[leader].shares_weights_with(models[rival])
        spreads = None if paired else (models[leader].seed_spread, models[rival].seed_spread)
        points = score_gap(samples[leader], samples[rival], count, spreads, pairs)
        gaps.append(Gap(leader, rival, points, points.above_zero))
    return gaps


def score_gap(
    ours: Sequence[np.ndarray],
    theirs: Sequence[np.ndarray],
    count: int,
    spreads: tuple[float, float] | None,
    pairs: int = 1,
) -> Estimate:
    """As `estimate`. `spreads` is None if the two share their weights, and so each seed's luck."""
    if spreads is None:
        return estimate(list(np.subtract(ours, theirs)), (), count, pairs=pairs)
    return estimate(ours, theirs, count, spreads, pairs)


def median_samples(milliseconds: np.ndarray) -> np.ndarray:
    """(1 + B,) the median of (I,) images' times, and of resamples that all models share."""
    count = len(milliseconds)
    drawn = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    return np.median(np.vstack([milliseconds, milliseconds[drawn]]), axis=1)


def latency_gaps(times: Mapping[str, np.ndarray], cpu_share: float | None) -> list[Gap]:
    """Between the medians of every two, the fastest first. `times` are of the same (I,) images.

    Waiting for a core need not slow all models alike, so it widens the intervals.
    """
    noise = hypot(TIMING_NOISE, (1 - (cpu_share or 1)) / 3)
    medians = {name: median_samples(each) for name, each in times.items()}
    order, gaps = sorted(medians, key=lambda name: medians[name][0]), []
    for leader, rival in combinations(order, 2):
        slow, fast = medians[rival], medians[leader]
        spreads = noise * slow[0], noise * fast[0]
        saved = estimate([slow], [fast], len(times[leader]), spreads, comb(len(order), 2))
        gaps.append(Gap(leader, rival, saved, saved.low > 0))
    return gaps


def pareto_front(scores: list[Gap], latencies: list[Gap], names: Sequence[str]) -> dict[str, bool]:
    """Whether no other of `names` is clearly better in one way, and no worse in the other."""
    beaten = set()
    for one, other in (scores, latencies), (latencies, scores):
        as_good = {(gap.leader, gap.rival) for gap in other}
        as_good |= {(gap.rival, gap.leader) for gap in other if gap.points.value == 0}
        beaten |= {gap.rival for gap in one if gap.clear and (gap.leader, gap.rival) in as_good}
    return {name: name not in beaten for name in names}
