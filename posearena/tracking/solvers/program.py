"""The objective as an integer program, over binary variables: the V nodes, then the E edges.

Triangle constraints do not suffice on a sparse graph, and cycles are too many to list. So both
exact solvers start with none, and add those that their answers break.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from posearena.tracking.solvers.problem import Problem


def variable_costs(problem: Problem) -> np.ndarray:
    return np.concatenate([problem.node_costs, problem.edge_costs])


def coupling(problem: Problem) -> sparse.csr_array:
    """The matrix A of `A x <= 0`: an edge is joined only if both its ends are kept.

    A node of negative cost is kept anyway, so it needs no row.
    """
    edge, end = np.nonzero(problem.node_costs[problem.edges] >= 0)
    columns = np.column_stack([len(problem) + edge, problem.edges[edge, end]])
    entries = np.tile([1.0, -1.0], len(edge)), columns.ravel(), 2 * np.arange(len(edge) + 1)
    return sparse.csr_array(entries, (len(edge), len(problem) + len(problem.edges)))


def labels_of(problem: Problem, values: np.ndarray) -> np.ndarray:
    """(V,) the partition that (V + E,) variables stand for, or the one nearest if they are none."""
    kept, joined = np.split(values > 0.5, [len(problem)])
    return problem.clusters(kept | (problem.node_costs < 0), joined)


def broken_cycles(problem: Problem, values: np.ndarray) -> list[list[int]]:
    """For each cut edge within a cluster, its variable and those of a shortest joined detour.

    Each is a constraint: the detour's sum, less the edge, is at most the detour's length less 1.
    """
    joined = values[len(problem) :] > 0.5
    broken = problem.joined(labels_of(problem, values)) & ~joined
    adjacency = problem.adjacency(joined)
    variable = {(a, b): n for n, (a, b) in enumerate(problem.edges.tolist(), len(problem))}
    cycles, searched, towards = [], None, []
    for start, node in sorted(problem.edges[broken].tolist()):
        if start != searched:
            searched, towards = start, breadth_first_order(adjacency, start)[1].tolist()
        cycle = [variable[start, node]]
        while node != start:
            node, previous = towards[node], node
            cycle.append(variable[min(node, previous), max(node, previous)])
        cycles.append(cycle)
    return cycles
