"""The other ways in which Nie et al. (2017) make people of a partition's candidates.

Both take (M,) `parts` and `types`, and an `order` of the candidates: by part, then from the torso
outwards, then by falling score. Both return (N, K) candidates, or -1.
"""

import numpy as np

from posearena.compiling import compiled


@compiled
def one_at_a_time(
    votes: np.ndarray, parts: np.ndarray, types: np.ndarray, order: np.ndarray, num_joints: int
) -> np.ndarray:
    """The paper's Algorithm 1. A pose takes the nearest (M, 2) vote of each type, however far."""
    members = np.full((len(order), num_joints), -1)
    placed = np.zeros(len(order), np.bool_)
    gaps = np.empty(num_joints)
    people = 0
    for start, first in enumerate(order):
        if placed[first]:
            continue
        pose, people = members[people], people + 1
        joint, size, x, y = types[first], 1, votes[first, 0], votes[first, 1]
        pose[joint], gaps[:] = first, np.inf
        for vote in order[start + 1 :]:
            if parts[vote] != parts[first]:
                break
            if placed[vote] or types[vote] == types[first]:
                continue
            if types[vote] != joint and joint != types[first]:  # That type's choice is final.
                size, x, y = size + 1, x + votes[pose[joint], 0], y + votes[pose[joint], 1]
            joint = types[vote]
            gap = (votes[vote, 0] - x / size) ** 2 + (votes[vote, 1] - y / size) ** 2
            if pose[joint] < 0 or gap < gaps[joint]:
                pose[joint], gaps[joint] = vote, gap
        placed[pose[pose >= 0]] = True
    return members[:people]


def strongest(
    parts: np.ndarray, types: np.ndarray, order: np.ndarray, num_joints: int
) -> np.ndarray:
    """No inference: a part is one person, made of its highest-scoring candidate of each type."""
    names, people = np.unique(parts, return_inverse=True)
    slots, firsts = np.unique((people * num_joints + types)[order], return_index=True)
    members = np.full((len(names), num_joints), -1)
    members.flat[slots] = order[firsts]
    return members
