"""Looks that label themselves: one chain is one body, and two chains at one time are two."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posearena.structures.rows import Rows
from posearena.tracking.clock import Clock
from posearena.tracking.evidence.trails import Trails

SPAN = 0.3  # Seconds that make one sample.
MOST_SAMPLES = 800
_LEAST_VIEW = 0.4  # Of a span.
_NEAR = 16  # Samples are compared up to this many spans apart.
_LEAST_MOVE = 0.5  # Body sizes.
_GOLDEN = 0.6180339887


@dataclass(frozen=True, eq=False)
class Samples(Rows):
    """N looks, each of one chain through one short span.

    Attributes:
        spans: (N,) which span of the video, ascending.
        chains: (N,)
        places: (N, 3) x, y and size in pixels.
        looks: (N, P, B) summed over the span.
        glimpses: (N, P, B) in one frame of it.
    """

    spans: np.ndarray
    chains: np.ndarray
    places: np.ndarray
    looks: np.ndarray
    glimpses: np.ndarray

    @classmethod
    def of(cls, chains: np.ndarray, sightings: Trails, clock: Clock) -> Self:
        """Those in which a body was in clear view for long enough."""
        spans = sightings.times // clock.frames(SPAN)
        keys = spans * (chains.max() + 1) + chains
        _, firsts, sample = np.unique(keys, return_index=True, return_inverse=True)
        first = sightings[firsts]
        looks = np.zeros_like(first.looks)
        np.add.at(looks, sample, sightings.looks)
        middles = first.courses(clock).points[..., :2].mean(axis=1)
        places = np.column_stack([middles, first.sizes])
        clear = np.bincount(sample, sightings.views) >= _LEAST_VIEW * clock.frames(SPAN)
        return cls(spans[firsts], chains[firsts], places, looks, first.looks)[clear]

    def thinned(self) -> Self:
        """At most `MOST_SAMPLES`: whole stretches, spread evenly over the video."""
        lots = (self.spans // _NEAR * _GOLDEN) % 1
        return self[np.sort(lots.argsort(kind="stable")[:MOST_SAMPLES])]

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """(N, N) masks of the pairs that are of one body, and of those that are of two."""
        chain, span = (np.unique(x, return_inverse=True)[1] for x in (self.chains, self.spans))
        seen = np.zeros((chain.max() + 1, span.max() + 1), np.float32)
        seen[chain, span] = 1
        same, together = chain[:, None] == chain, (seen @ seen.T > 0)[chain][:, chain]
        apart = abs(self.spans[:, None] - self.spans)
        return same & (apart > 0) & (apart <= _NEAR), together & ~same & (apart <= _NEAR)

    def moved(self) -> np.ndarray:
        """(N, N) a mask of the pairs that are not in one place."""
        x, y, size = self.places.T
        return (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 > (_LEAST_MOVE * size) ** 2
