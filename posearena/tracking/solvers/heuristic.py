"""Greedy contraction and Kernighan-Lin (Keuper et al. 2015), in turns with node selection."""

import numpy as np
from bioimage_cpp.graph import UndirectedGraph, multicut

from posearena.tracking.solvers.problem import DROPPED, Problem, Solution

_MOST_ROUNDS, _SWEEPS = 5, 2
_LEAST_GAIN = 1e-3  # Of the objective. A round that gains less is the last.
_TOLERANCE = 1e-9


def solve_heuristic(problem: Problem) -> Solution:
    """A local optimum, in time about proportional to the number of edges."""
    # A node that costs more than all its edges can repay is in no optimum.
    promising = problem.node_costs + problem.incident(problem.edge_costs.clip(max=0)) < 0
    labels = np.where(promising, np.arange(len(problem)), DROPPED)
    labels = _select(problem, _repartition(problem, labels, multicut.GreedyAdditiveMulticut()))
    objective = problem.objective(labels)
    # Left to itself the library's Kernighan-Lin can wander for long, and end worse than it began.
    kernighan_lin = multicut.KernighanLinMulticut(number_of_outer_iterations=_SWEEPS)
    for _ in range(_MOST_ROUNDS):
        moved = _select(problem, _repartition(problem, labels, kernighan_lin))
        gain = objective - problem.objective(moved)
        if gain > 0:
            labels, objective = moved, objective - gain
        if gain <= _LEAST_GAIN * abs(objective):
            break
    return Solution(labels, objective)


def _repartition(problem: Problem, labels: np.ndarray, step: multicut.MulticutSolver) -> np.ndarray:
    """Improve the clusters of the kept nodes."""
    kept = labels != DROPPED
    live = kept[problem.edges[:, 0]] & kept[problem.edges[:, 1]]
    if not live.any():
        return labels
    edges = (kept.cumsum(dtype=np.uint64) - 1).take(problem.edges.compress(live, axis=0))
    graph = UndirectedGraph.from_unique_edges(int(kept.sum()), edges)
    start = np.unique(labels[kept], return_inverse=True)[1].astype(np.uint64)
    improved = labels.copy()
    # The library prices the cut edges, which is our objective up to its sign and a constant.
    improved[kept] = step.optimize(
        multicut.MulticutObjective(graph, -problem.edge_costs[live], start)
    )
    return improved


def _select(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Drop nodes, and take dropped ones back, for as long as that pays. Then drop clusters."""
    optional = problem.node_costs >= 0  # The others are always worth keeping.
    edge, end = np.divmod(np.flatnonzero(optional.take(problem.edges)), 2)
    node, neighbour = problem.edges[edge, end], problem.edges[edge, 1 - end]
    while True:
        targets, gains = _best_moves(problem, labels, node, neighbour, problem.edge_costs[edge])
        moving = optional & (gains > _TOLERANCE)
        if not moving.any():
            break
        # Gains add up only among nodes that share no edge: of two neighbours, the lesser waits.
        rank, safe = np.lexsort([gains, moving]).argsort(), moving.copy()
        safe[node[rank[neighbour] > rank[node]]] = False
        # That takes many turns in a dense graph, so bolder sets of moves are tried too.
        better_half = moving & (gains >= np.median(gains[moving]))
        options = (np.where(movers, targets, labels) for movers in (safe, better_half, moving))
        labels = min(options, key=problem.objective)
    shares = problem.node_costs + problem.incident(problem.edge_costs * problem.joined(labels)) / 2
    totals = np.bincount(labels - DROPPED, shares)
    paying = (labels != DROPPED) & (totals[labels - DROPPED] < 0)
    return problem.clusters(paying | ~optional, problem.joined(np.where(paying, labels, DROPPED)))


def _best_moves(
    problem: Problem, labels: np.ndarray, node: np.ndarray, neighbour: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(V,) each node's cheapest cluster or `DROPPED`, and (V,) what moving there would save."""
    size, live = len(problem), labels[neighbour] != DROPPED
    options, option = np.unique(node[live] * size + labels[neighbour[live]], return_inverse=True)
    mover, cluster = np.divmod(options, size)
    prices = problem.node_costs[mover] + np.bincount(option, costs[live], len(options))

    now, staying = problem.node_costs * (labels != DROPPED), cluster == labels[mover]
    now[mover[staying]] = prices[staying]
    best, targets = np.zeros(size), np.full(size, DROPPED)
    np.minimum.at(best, mover, prices)
    cheapest = prices == best[mover]
    targets[mover[cheapest]] = cluster[cheapest]
    return targets, now - best
