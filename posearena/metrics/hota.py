"""HOTA (Luiten et al., 2021), as defined and as PoseTrack21 adapts it (Doering et al., 2022)."""

from dataclasses import replace

import numpy as np

from posearena.metrics.edges import Edges
from posearena.metrics.sides import Hits, Side, Sides
from posearena.metrics.summary import Figures

_REACH = 0.5001
_THRESHOLDS = np.arange(1, 20) * 0.05 - np.finfo(float).eps


def hota(sides: Sides, extra_errors: np.ndarray | int = 0) -> Figures:
    """PoseTrack21's, which matches each joint in each frame by its distance alone.

    `extra_errors` adds to each joint's misses and false positives.
    """
    sides = replace(sides, reach=_REACH)
    similarity = 1 - sides.hits.distance / _REACH
    return _figures(sides, similarity, similarity, extra_errors)


def aligned_hota(sides: Sides) -> Figures:
    """The paper's, which prefers to match the tracks that are alike throughout.

    A distance is 1 less the similarity, and there is one joint.
    """
    sides = replace(sides, reach=1)
    hits, similarity = sides.hits, 1 - sides.hits.distance
    rivals = sum(np.bincount(end, similarity)[end] for end in (hits.true, hits.found))
    pair, lifetimes = _track_pairs(sides, hits)
    together = np.bincount(pair, similarity / (rivals - similarity))[pair]
    return _figures(sides, similarity, similarity * together / (lifetimes - together), 0)


def _track_pairs(sides: Sides, hits: Hits) -> tuple[np.ndarray, np.ndarray]:
    """(H,) a number for each hit's joint and two tracks, and (H,) the sum of their lifetimes."""
    true, found = sides.true.tracks[hits.true], sides.found.tracks[hits.found]
    pairs = true * (found.max(initial=0) + 1) + found
    return (
        np.unique(pairs * sides.num_joints + hits.joint, return_inverse=True)[1],
        _lifetimes(sides.true)[true, hits.joint] + _lifetimes(sides.found)[found, hits.joint],
    )


def _figures(
    sides: Sides, similarity: np.ndarray, gains: np.ndarray, extra_errors: np.ndarray | int
) -> Figures:
    """(K,) HOTA and its detection and association parts, each a mean over the thresholds."""
    true, found, edges = sides.true, sides.found, Edges(sides)
    matched = [e for _, span in edges.by_frame() for e in edges.best_matching(span, gains)]
    hits, similarity = sides.hits[matched], similarity[matched]
    pair, lifetimes = _track_pairs(sides, hits)
    everything = true.present.sum(axis=0) + found.present.sum(axis=0) + extra_errors

    detection, association = np.zeros((2, len(_THRESHOLDS), sides.num_joints))
    for level, threshold in enumerate(_THRESHOLDS):
        passed = similarity >= threshold
        together = np.bincount(pair, passed)[pair]
        correct = sides.count(hits, passed)
        detection[level] = correct / (everything - correct).clip(1)
        agreement = passed * together / (lifetimes - together)
        association[level] = sides.count(hits, agreement) / correct.clip(1)
    figures = {"hota": np.sqrt(detection * association), "deta": detection, "assa": association}
    return {name: 100 * levels.mean(axis=0) for name, levels in figures.items()}


def _lifetimes(side: Side) -> np.ndarray:
    """(tracks, K) the number of frames in which each track has each joint."""
    counts = np.zeros((side.tracks.max(initial=-1) + 1, side.present.shape[1]))
    np.add.at(counts, side.tracks, side.present)
    return counts
