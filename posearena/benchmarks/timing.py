"""Latency step by step, and throughput, on a sample of the truth's images."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.stats import theilslopes

from posearena.benchmarks.footprint import count_flops, is_countable, peak_bytes
from posearena.benchmarks.results import Costs, Latency
from posearena.formats import regions
from posearena.formats.listed import read_listed_image
from posearena.inference import Estimator
from posearena.inference.annotated import Boxes
from posearena.inference.estimator import STEPS
from posearena.inference.inputs import Request
from posearena.metrics.bootstrap import Estimate
from posearena.structures import Annotations

SAMPLE = 50
IMAGES_PER_CROWD_SIZE = 4
IMAGES_PER_TURN = 10
PASSES = 3
ENOUGH_MS, SLOW_MS = 10_000, 20_000
PROFILED = 10
BATCH_SIZE = 8


class Timing(NamedTuple):
    """`milliseconds` is (I,), for each image of the sample."""

    latency: Latency
    costs: Costs
    milliseconds: np.ndarray


class Stopwatch:
    """Holds the timed images in memory.

    Attributes:
        sample: Evenly spaced rows, which the overall figures come from.
        people: The number of labelled people in each timed row. Crowds are rare, so a few more
            rows are timed for each number.
    """

    def __init__(self, truth: Annotations) -> None:
        counts = np.bincount(truth.people.image[truth.people.posed], minlength=len(truth))
        rows, self.sample = truth.labelled_images, truth.spread(SAMPLE).tolist()
        more = (rows[counts[rows] == n][:IMAGES_PER_CROWD_SIZE] for n in np.unique(counts[rows]))
        self.people = {int(row): counts[row] for part in (self.sample, *more) for row in part}
        self._images = {row: read_listed_image(truth, row) for row in self.people}
        self._views = regions.views(truth)

    def measure(self, estimators: Mapping[str, tuple[Estimator, Boxes]]) -> dict[str, Timing]:
        """Time each estimator on one image at a time, and keep each image's quickest pass.

        That leaves out stalls, and the first pass, in which libraries set themselves up for each
        shape. Models take turns, so that a machine whose speed drifts treats them alike. The images
        are shuffled, or such a drift would pass for the cost of a crowd. A slow model gets fewer
        passes, since a stall or a set-up is little beside its own time.
        """
        rng, names = np.random.default_rng(0), list(estimators)
        passes = {name: {row: list[list[float]]() for row in self.people} for name in names}
        for _ in range(PASSES):
            rows = rng.permutation(list(self.people)).tolist()
            names = [n for n in names if _usual_total(passes[n]) < SLOW_MS]
            for start in range(0, len(rows), IMAGES_PER_TURN):
                for name in (names[n] for n in rng.permutation(len(names))):
                    for row in rows[start : start + IMAGES_PER_TURN]:
                        passes[name][row].append(self._steps(*estimators[name], row))
        return {
            name: self._summary(*given, np.array([min(p, key=sum) for p in passes[name].values()]))
            for name, given in estimators.items()
        }

    def median(self, estimator: Estimator, boxes: Boxes = None) -> float:
        """The median of `measure`'s milliseconds, alone. A slow model gets fewer passes."""
        passes: list[list[float]] = []
        while len(passes) < PASSES and np.sum(passes) < ENOUGH_MS:
            passes.append([sum(self._steps(estimator, boxes, row)) for row in self.sample])
        return float(np.median(np.min(passes, axis=0)))

    def _steps(self, estimator: Estimator, boxes: Boxes, row: int) -> list[float]:
        estimator.seconds.clear()
        with _set(estimator, "timed", True):
            self._run(estimator, boxes, [row])
        return [1000 * estimator.seconds[key] for key in STEPS]

    def _summary(self, estimator: Estimator, boxes: Boxes, steps: np.ndarray) -> Timing:
        """`steps` is (timed rows, steps) milliseconds, the sample first."""
        totals, people = steps.sum(axis=1), np.array(list(self.people.values()))
        means = steps[: len(self.sample)].mean(axis=0).tolist()
        sampled = totals[: len(self.sample)]
        costs = Costs(
            float(np.percentile(sampled, 95)),
            {n: float(np.median(totals[people == n])) for n in np.unique(people).tolist()},
            _slope(people, totals),
            self._throughput(estimator, boxes),
            *self._footprint(estimator, boxes),
        )
        return Timing(Latency(sum(means), *means), costs, sampled)

    def _footprint(self, estimator: Estimator, boxes: Boxes) -> tuple[int | None, float | None]:
        """The peak bytes on the fullest image, and the mean FLOPs."""
        if not is_countable(estimator):
            return None, None
        profiled = self.sample[:: max(1, len(self.sample) // PROFILED)]
        fullest = max(self.people, key=self.people.__getitem__)
        weights = [each for network in estimator.networks for each in network.state_dict().values()]
        peak = peak_bytes(weights, lambda: self._run(estimator, boxes, [fullest]))
        return peak, count_flops(lambda: self._run(estimator, boxes, profiled)) / len(profiled)

    def _throughput(self, estimator: Estimator, boxes: Boxes) -> float:
        """Images a second. Only inputs of one shape share a batch, so those are put together."""
        shapes = {row: estimator.core.input_shape(self._request(None, row)) for row in self.sample}
        rows = sorted(self.sample, key=lambda row: str(shapes[row]))
        for _ in "warm-up", "measured":
            start = time.perf_counter()
            with _set(estimator, "batch_size", BATCH_SIZE):
                self._run(estimator, boxes, rows)
            if (seconds := time.perf_counter() - start) > SLOW_MS / 1000:
                break
        return len(rows) / seconds

    def _request(self, boxes: Boxes, row: int) -> Request:
        given = (None if each is None else each[row] for each in (boxes, self._views))
        return Request(self._images[row], *given)

    def _run(self, estimator: Estimator, boxes: Boxes, rows: Sequence[int]) -> None:
        deque(estimator.run([self._request(boxes, row) for row in rows]), maxlen=0)


def _usual_total(passes: dict[int, list[list[float]]]) -> float:
    """The milliseconds so far, had each run taken the median: compiling makes no model slow."""
    runs = [sum(steps) for each in passes.values() for steps in each]
    return len(runs) * float(np.median(runs)) if runs else 0


@contextmanager
def _set(estimator: Estimator, name: str, value: object) -> Iterator[None]:
    before = getattr(estimator, name)
    setattr(estimator, name, value)
    try:
        yield
    finally:
        setattr(estimator, name, before)


def _slope(people: np.ndarray, milliseconds: np.ndarray) -> Estimate | None:
    """By Theil and Sen's fit, which a few stalled images do not sway."""
    if len(np.unique(people)) < 3:
        return None
    slope, _, low, high = map(float, theilslopes(milliseconds, people))
    return Estimate(slope, low, high)
