"""95% intervals, by resampling whole pictures, or whole sequences of a video dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.metrics.matches import Matches
from posearena.metrics.protocol import Protocol
from posearena.metrics.sides import sequence_numbers
from posearena.structures import Annotations

RESAMPLES = 500
# The bands of a large dataset take most of a report's time, and their intervals only shade a plot.
LARGE, BAND_RESAMPLES = 1000, 100
# Neighbouring frames are alike, so a lone video of so many labelled ones is cut into few parts.
LONG_VIDEO, SEGMENTS = 30, 6


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, which is NaN when there is only one unit to resample."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @property
    def above_zero(self) -> bool:
        """Whether the interval is, as points of a score are printed."""
        return round(self.low, 1) > 0

    def within(self, lowest: float, highest: float) -> Self:
        return type(self)(self.value, *np.clip([self.low, self.high], lowest, highest).tolist())


def picture_names(truth: Annotations) -> np.ndarray:
    """(I,) MPII's groups and people share pictures. A row that names none counts as its own."""
    files = truth.images.names
    return np.where(files == "", np.char.mod("Record %d", np.arange(1, len(truth) + 1)), files)


def _units(truth: Annotations) -> tuple[str, np.ndarray]:
    """What is resampled, and (I,) the one that each row is in."""
    if truth.images.sequences is None:
        return "image", picture_names(truth)
    sequences, labelled = sequence_numbers(truth), truth.labelled_images
    if len(labelled) < LONG_VIDEO or np.ptp(sequences[labelled]):
        return "sequence", sequences
    place = labelled.searchsorted(np.arange(len(truth))).clip(max=len(labelled) - 1)
    return "segment", place * SEGMENTS // len(labelled)


class Bootstrap:
    """One set of resamples. Every model is scored on the same set, so differences are paired.

    Attributes:
        unit: What is resampled: `image`, `sequence` or, of a lone video, `segment`.
        weights: (1 + B, I) how often each row of `truth.images` is drawn. First comes the data
            as it is, so the *samples* of a figure are (1 + B,): its value, then its resamples.
    """

    def __init__(self, truth: Annotations, resamples: int = RESAMPLES, seed: int = 0) -> None:
        self.unit, names = _units(truth)
        self._units = np.unique(names, return_inverse=True)[1]
        labelled = np.unique(self._units[truth.labelled_images])
        self.count = count = len(labelled)
        draws = np.ones((1 + resamples, self._units.max() + 1))
        draws[1:, labelled] = np.random.default_rng(seed).multinomial(
            count, np.full(count, 1 / count), resamples
        )
        # Each image's weights lie together in memory, which is how AP reads them.
        self.weights = draws.T[self._units].T
        fewer = self.weights[: 1 + BAND_RESAMPLES]
        self._band_weights = np.asfortranarray(fewer) if count > LARGE else self.weights

    def rate(
        self, protocol: Protocol, matches: Matches, people: np.ndarray | None = None
    ) -> Estimate:
        """The protocol's headline figure, on everyone or on an (N,) mask of `people`."""
        weights = self.weights if people is None else self._band_weights
        samples = protocol.headline(matches, weights, people)
        count = None if people is None else len(np.unique(self._units[matches.true.image[people]]))
        return self.estimate([samples], count=count).within(0, 100)

    def estimate(
        self,
        seeds: Sequence[np.ndarray],
        less: Sequence[np.ndarray] = (),
        count: int | None = None,
    ) -> Estimate:
        """As the function `estimate`. `count` is of the units that it rests on, if not all."""
        return estimate(seeds, less, self.count if count is None else count)


def estimate(
    seeds: Sequence[np.ndarray],
    less: Sequence[np.ndarray],
    count: int,
    spreads: tuple[float, float] = (0, 0),
    pairs: int = 1,
) -> Estimate:
    """A figure's mean over the samples of one model's `seeds`, `less` that of another's.

    The interval is Student's, around the bootstrap's standard error: percentiles are too narrow
    for a few dozen sequences. The spread between seeds adds to it, as in Welch's test.

    Args:
        count: How many units were resampled.
        spreads: For each of the two, the standard deviation that is usual between such runs.
        pairs: How many intervals must hold together 95 times in 100, by Bonferroni's rule.
    """
    samples = np.mean(seeds, axis=0) - (np.mean(less, axis=0) if less else 0)
    if np.isnan(value := float(samples[0])) or count < 2:
        return Estimate(value)
    sources = [(float(np.nanvar(samples[1:])) * count / (count - 1), count - 1.0)]
    for runs, usual in zip((seeds, less), spreads, strict=True):
        sources.append(_luck([run[0] for run in runs], usual))
    variances, freedoms = np.array(sources).T
    if not (total := variances.sum()):
        return Estimate(value, value, value)
    with np.errstate(divide="ignore"):
        freedom = total**2 / (variances**2 / freedoms).sum()
    from scipy.special import stdtrit  # Slow to import, and `evaluate` needs no interval.

    margin = float(stdtrit(freedom, 1 - 0.025 / pairs) * total**0.5)
    return Estimate(value, value - margin, value + margin)


def _luck(values: list[float], usual: float) -> tuple[float, float]:
    """The variance of the mean of some runs' values, and its degrees of freedom."""
    if len(values) < 2:
        return usual**2, np.inf
    # Two or three seeds often agree by chance, so the usual spread counts as one more.
    freedom = len(values) - 1 + bool(usual)
    return (len(values) * float(np.var(values)) + usual**2) / freedom / len(values), freedom
