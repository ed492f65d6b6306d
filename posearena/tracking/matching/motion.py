"""Each pose's motion, from a soft match with earlier frames' poses before any multicut."""

import numpy as np

from posearena.structures.means import known_mean
from posearena.tracking.frame import length
from posearena.tracking.matching.nodes import Nodes

_MISMATCH = 0.3  # Person sizes. A joint that is further off counts no more against its pose.
_AGREEMENT = 0.12  # The spread of one person's poses about their steady motion.


class Motion:
    """Compares the P poses of `nodes` with the Q of `earlier`, each moved on at its velocity.

    Attributes:
        drift: (M, 2) the pixels that each earlier node is expected to have moved by `time`.
    """

    def __init__(self, earlier: Nodes, nodes: Nodes, time: int) -> None:
        _, old, self._old_pose = np.unique(earlier.owners, return_index=True, return_inverse=True)
        _, new, self._pose = np.unique(nodes.owners, return_index=True, return_inverse=True)
        self._types = nodes.types
        self._gaps = (time - earlier.times[old])[:, None, None]
        self.drift = earlier.velocities * (time - earlier.times)[:, None]
        self._steps = nodes.poses[new] - earlier.poses[old, None]  # (Q, P, K, 2)
        sizes = np.maximum(earlier.sizes[old, None], nodes.sizes[new])
        misses = length(self._steps - self.drift[old, None, None]) / sizes[..., None]
        self._misses = np.minimum(misses, _MISMATCH)
        self._distances = known_mean(self._misses, 2, _MISMATCH)

    def pose_distance(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """(E,) person sizes between the poses of these earlier and these new nodes."""
        return self._distances[self._old_pose[earlier], self._pose[later]]

    def velocities(self) -> np.ndarray:
        """(M, 2) for each node's pose, the slope through the joints that look like its past."""
        squares = self._misses**2 + self._distances[..., None] ** 2
        weights = self._gaps * np.exp(-squares / _AGREEMENT**2)
        moved = np.nansum(weights[..., None] * self._steps, axis=(0, 2))
        return (moved / (np.nansum(weights * self._gaps, axis=(0, 2))[:, None] + 1))[self._pose]

    def strays(self) -> np.ndarray:
        """(M,) how much further each node is from its pose's past than that pose as a whole."""
        distances = self._distances[..., None]
        weights = (
            np.exp(-2 * (distances / _AGREEMENT) ** 2) * np.isfinite(self._misses) / self._gaps
        )
        excess = np.nansum(weights * (self._misses - distances), axis=0)
        return (excess / (weights.sum(axis=0) + 0.01))[self._pose, self._types]
