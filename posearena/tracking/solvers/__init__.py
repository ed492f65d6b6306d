"""Three solvers for one objective."""

from typing import Literal

import numpy as np

from posearena.tracking.solvers.heuristic import solve_heuristic
from posearena.tracking.solvers.problem import DROPPED, Problem, Solution, relative_gap

Solver = Literal["heuristic", "highs", "gurobi"]

__all__ = ["DROPPED", "Problem", "Solution", "Solver", "relative_gap", "solve"]


def solve(problem: Problem, solver: Solver = "heuristic", seconds: float = 10) -> Solution:
    """Partition `problem`. An exact solver stops after `seconds`, and reports its gap."""
    if not len(problem):
        return Solution(np.zeros(0, np.int64), 0, None if solver == "heuristic" else 0)
    if solver == "highs":
        from posearena.tracking.solvers.highs import solve_highs  # scipy.optimize loads slowly.

        return solve_highs(problem, seconds)
    if solver == "gurobi":
        from posearena.tracking.solvers.gurobi import solve_gurobi

        return solve_gurobi(problem, seconds)
    return solve_heuristic(problem)
