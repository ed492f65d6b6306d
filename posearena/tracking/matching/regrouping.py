"""A frame's bodies, put together again from the joints that the multicut has dealt out."""

from dataclasses import replace

import numpy as np

from posearena.structures import Poses
from posearena.tracking.evidence.trails import Trails
from posearena.tracking.matching.nodes import Nodes
from posearena.tracking.matching.windows import best_members
from posearena.tracking.sightings import Sighting, anchors


def regrouped(given: Sighting, nodes: Nodes, tracks: np.ndarray, prices: np.ndarray) -> Sighting:
    """Each body has the look, size and chain of the given pose that most of its joints are from.

    A pose that the multicut has no use for may be a faint body that stays. It goes on whole, with
    an identity below 0, to be judged by how long it lasts.
    """
    ids, members = best_members(tracks, nodes.types, prices, given.poses.joints.shape[1])
    joints = np.vstack([nodes.points, [np.nan, np.nan]])[members]
    scores = np.append(nodes.scores, 0)[members]
    shares = (np.append(nodes.sources, -1)[members, None] == np.arange(len(given.poses))).sum(1)
    sourced = shares.any(axis=1)
    shares, joints, scores = shares[sourced], joints[sourced], scores[sourced]
    sources = shares.argmax(axis=1) if shares.size else np.zeros(0, np.int64)
    unused = np.flatnonzero(~shares.any(axis=0))
    ids = np.append(ids[sourced], -1 - given.ids[unused])
    bodies = given.select(np.append(sources, unused), ids)
    poses = Poses.concatenate([Poses(joints, scores, scores.mean(axis=1)), given.poses[unused]])
    poses, trails = replace(poses, track_ids=ids), bodies.trails
    points = anchors(poses, trails.sizes)
    # A few joints that have strayed from their pose count for as much of it as they hold.
    held = poses.joint_scores.sum(axis=1) / bodies.poses.joint_scores.sum(axis=1)
    trails = Trails.of(given.time, points, trails.looks, trails.views, trails.inside)
    return replace(bodies, poses=poses, trails=trails, weights=bodies.weights * held.clip(max=1))
