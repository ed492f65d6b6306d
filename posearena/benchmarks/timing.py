"""Latency stage by stage, and throughput, on a sample of the truth's images."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np
from scipy.stats import theilslopes

from posearena.benchmarks.footprint import count_flops, is_countable, peak_bytes
from posearena.benchmarks.results import Costs, Latency
from posearena.formats import regions
from posearena.formats.images import read_listed_image
from posearena.inference import Estimator
from posearena.inference.annotated import Boxes
from posearena.inference.estimator import STAGES
from posearena.inference.inputs import Request
from posearena.metrics.bootstrap import Estimate
from posearena.structures import Annotations

SAMPLE = 50
IMAGES_PER_CROWD_SIZE = 4
IMAGES_PER_TURN = 10
PROFILED = 10
BATCH_SIZE = 8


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

    def measure(
        self, estimators: Mapping[str, tuple[Estimator, Boxes]]
    ) -> dict[str, tuple[Latency, Costs]]:
        """Time each estimator on one image at a time, after a warm-up on every image.

        Libraries set themselves up anew for each shape, hence the whole pass. Models take turns, so
        that a machine whose speed drifts treats them alike. The images are shuffled, or such a
        drift would pass for the cost of a crowd.
        """
        rows = np.random.default_rng(0).permutation(list(self.people)).tolist()
        stages: dict[str, dict[int, list[float]]] = {name: {} for name in estimators}
        timed = {name: (_timed(each), boxes) for name, (each, boxes) in estimators.items()}
        for _ in "warm-up", "measured":
            for start in range(0, len(rows), IMAGES_PER_TURN):
                for name, (estimator, boxes) in timed.items():
                    for row in rows[start : start + IMAGES_PER_TURN]:
                        estimator.seconds.clear()
                        self._run(estimator, boxes, [row])
                        stages[name][row] = [1000 * estimator.seconds[key] for key in STAGES]
        return {
            name: self._summary(*given, np.array([stages[name][row] for row in self.people]))
            for name, given in estimators.items()
        }

    def _summary(
        self, estimator: Estimator, boxes: Boxes, stages: np.ndarray
    ) -> tuple[Latency, Costs]:
        """`stages` is (timed rows, stages) milliseconds, the sample first."""
        totals, people = stages.sum(axis=1), np.array(list(self.people.values()))
        means = stages[: len(self.sample)].mean(axis=0).tolist()
        median, p95 = np.percentile(totals[: len(self.sample)], [50, 95]).tolist()
        costs = Costs(
            median,
            p95,
            {n: float(np.median(totals[people == n])) for n in np.unique(people).tolist()},
            _slope(people, totals),
            self._throughput(estimator, boxes),
            *self._footprint(estimator, boxes),
        )
        return Latency(sum(means), *means), costs

    def _footprint(self, estimator: Estimator, boxes: Boxes) -> tuple[int | None, float | None]:
        """The peak bytes on the fullest image, and the mean FLOPs."""
        if not is_countable(estimator):
            return None, None
        profiled = self.sample[:: max(1, len(self.sample) // PROFILED)]
        fullest = max(self.people, key=self.people.__getitem__)
        weights = estimator.networks.state_dict().values()
        peak = peak_bytes(weights, lambda: self._run(estimator, boxes, [fullest]))
        return peak, count_flops(lambda: self._run(estimator, boxes, profiled)) / len(profiled)

    def _throughput(self, estimator: Estimator, boxes: Boxes) -> float:
        """Images a second. Only inputs of one shape share a batch, so those are put together."""

        def shape(row: int) -> tuple[int, int]:
            view = None if self._views is None else self._views[row]
            return estimator.framing(Request(self._images[row], view=view).region)[1]

        rows, batching = sorted(self.sample, key=shape), copy(estimator)
        batching.batch_size = BATCH_SIZE
        for _ in "warm-up", "measured":
            start = time.perf_counter()
            self._run(batching, boxes, rows)
        return len(rows) / (time.perf_counter() - start)

    def _run(self, estimator: Estimator, boxes: Boxes, rows: Sequence[int]) -> None:
        views = None if self._views is None else self._views[list(rows)]
        given = None if boxes is None else [boxes[row] for row in rows]
        deque(estimator.stream([self._images[row] for row in rows], given, views), maxlen=0)


def _timed(estimator: Estimator) -> Estimator:
    """A copy that waits for its device after each stage."""
    other = copy(estimator)
    other.timed = True
    return other


def _slope(people: np.ndarray, milliseconds: np.ndarray) -> Estimate | None:
    """By Theil and Sen's fit, which a few stalled images do not sway."""
    if len(np.unique(people)) < 3:
        return None
    slope, _, low, high = map(float, theilslopes(milliseconds, people))
    return Estimate(slope, low, high)
