"""HOTA (Luiten et al., 2021) for each joint, as PoseTrack21 adapts it (Doering et al., 2022)."""

from dataclasses import replace

import numpy as np

from posearena.metrics.edges import Edges
from posearena.metrics.sides import Side, Sides

_REACH = 0.5001
_THRESHOLDS = np.arange(1, 20) * 0.05 - np.finfo(float).eps


def hota(sides: Sides, extra_errors: np.ndarray | int = 0) -> dict[str, np.ndarray]:
    """(K,) HOTA and its detection and association parts, each a mean over the thresholds.

    `extra_errors` adds to each joint's misses and false positives.
    """
    sides = replace(sides, reach=_REACH)
    true, found, edges = sides.true, sides.found, Edges(sides)
    similarity = 1 - sides.hits.distance / _REACH
    matched = [e for _, span in edges.by_frame() for e in edges.best_matching(span, similarity)]
    hits, similarity = sides.hits[matched], similarity[matched]

    true_track, found_track = true.tracks[hits.true], found.tracks[hits.found]
    pairs = true_track * (found_track.max(initial=0) + 1) + found_track
    pair = np.unique(pairs * sides.num_joints + hits.joint, return_inverse=True)[1]
    lifetimes = (
        _lifetimes(true)[true_track, hits.joint] + _lifetimes(found)[found_track, hits.joint]
    )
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
