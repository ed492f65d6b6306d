"""The one objective that every solver minimises: node selection and multicut."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

DROPPED = -1


@dataclass(frozen=True, eq=False)
class Problem:
    """Keep some of V nodes and split them into clusters, at the least total cost.

    A kept node costs its `node_costs`, and an edge with both ends in one cluster its `edge_costs`.
    Negative costs attract.

    Attributes:
        node_costs: (V,)
        edges: (E, 2) distinct pairs of nodes, the lower first, in ascending order.
        edge_costs: (E,)
    """

    node_costs: np.ndarray
    edges: np.ndarray
    edge_costs: np.ndarray

    @classmethod
    def summed(cls, node_costs: np.ndarray, edges: np.ndarray, edge_costs: np.ndarray) -> Self:
        """Accept any pairs: parallel edges add up and loops are left out."""
        low, high = np.minimum(*edges.T), np.maximum(*edges.T)
        apart, size = low != high, len(node_costs)
        matrix = sparse.csr_array((edge_costs[apart], (low[apart], high[apart])), (size, size))
        entries = matrix.tocoo()
        return cls(node_costs, np.column_stack(entries.coords).astype(np.int64), entries.data)

    def __len__(self) -> int:
        return len(self.node_costs)

    def joined(self, labels: np.ndarray) -> np.ndarray:
        """(E,) which edges lie within a cluster. `labels` is (V,): clusters, or `DROPPED`."""
        first, second = labels.take(self.edges).T
        return (first == second) & (first != DROPPED)

    def objective(self, labels: np.ndarray) -> float:
        kept = self.node_costs[labels != DROPPED].sum()
        return float(kept + self.edge_costs[self.joined(labels)].sum())

    def incident(self, values: np.ndarray) -> np.ndarray:
        """(V,) the sum of (E,) `values` over each node's edges."""
        return np.bincount(self.edges.ravel(), values.repeat(2), len(self))

    def adjacency(self, joined: np.ndarray) -> sparse.csr_array:
        """(V, V) the symmetric graph of the `joined` edges alone."""
        ends = self.edges[joined]
        coordinates = ends.ravel(), ends[:, ::-1].ravel()
        return sparse.csr_array((np.ones(ends.size), coordinates), (len(self), len(self)))

    def clusters(self, kept: np.ndarray, joined: np.ndarray) -> np.ndarray:
        """(V,) labels of the components that the `joined` edges make of the `kept` nodes."""
        _, labels = connected_components(self.adjacency(joined), directed=False)
        return np.where(kept, labels, DROPPED)


@dataclass(frozen=True, eq=False)
class Solution:
    """A valid partition.

    Attributes:
        labels: (V,) each node's cluster, or `DROPPED`. Every cluster is connected.
        objective: Its total cost.
        bound: What an exact solver proved that no partition can beat.
    """

    labels: np.ndarray
    objective: float
    bound: float | None = None

    @property
    def gap(self) -> float | None:
        """The most that the optimum can be better by, as a fraction. 0 is a proof."""
        return None if self.bound is None else relative_gap(self.objective, self.bound)


def relative_gap(objective: float, bound: float) -> float:
    return max(objective - bound, 0) / max(abs(bound), 1e-9)
