"""Exact and licence-free: HiGHS, through SciPy, solved again until no cycle is broken."""

import time

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from posearena.tracking.solvers.heuristic import solve_heuristic
from posearena.tracking.solvers.problem import Problem, Solution
from posearena.tracking.solvers.program import broken_cycles, coupling, labels_of, variable_costs


def solve_highs(problem: Problem, seconds: float) -> Solution:
    """The optimum or, when time runs out, the best partition seen and a bound."""
    deadline = time.monotonic() + seconds
    costs = variable_costs(problem)
    best, bound = solve_heuristic(problem).labels, costs.clip(max=0).sum()
    constraints = [LinearConstraint(coupling(problem), ub=0)]
    while problem.objective(best) > bound + 1e-6 and (left := deadline - time.monotonic()) > 0:
        result = milp(
            costs,
            integrality=1,
            bounds=Bounds(0, 1),
            constraints=constraints,
            options={"time_limit": left, "mip_rel_gap": 0},
        )
        if result.x is None:
            break
        # With cycles left out, the program's optimum is a bound on the true one.
        bound = max(bound, result.mip_dual_bound)
        best = min(best, labels_of(problem, result.x), key=problem.objective)
        if not (cycles := broken_cycles(problem, result.x)):
            break
        constraints.append(_cycle_constraints(cycles, len(costs)))
    return Solution(best, problem.objective(best), float(bound))


def _cycle_constraints(cycles: list[list[int]], variables: int) -> LinearConstraint:
    lengths = np.array([len(cycle) for cycle in cycles])
    starts = np.append(0, lengths.cumsum())
    signs = np.ones(starts[-1])
    signs[starts[:-1]] = -1
    matrix = sparse.csr_array((signs, np.concatenate(cycles), starts), (len(cycles), variables))
    return LinearConstraint(matrix, ub=lengths - 2)
