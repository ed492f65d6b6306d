"""The paper's solver: Gurobi's branch-and-cut, with cycles as lazy constraints."""

from typing import Any

import numpy as np

from posearena.errors import InputError
from posearena.tracking.solvers.heuristic import solve_heuristic
from posearena.tracking.solvers.problem import DROPPED, Problem, Solution
from posearena.tracking.solvers.program import broken_cycles, coupling, labels_of, variable_costs

_OTHERS = "`--solver highs` is exact too and `--solver heuristic` is fast; neither needs a licence"


def solve_gurobi(problem: Problem, seconds: float) -> Solution:
    """The optimum or, when time runs out, the best partition seen and a bound."""
    try:
        import gurobipy
    except ImportError as error:
        raise InputError(
            f"Gurobi is not installed (it is posearena's extra `gurobi`). {_OTHERS}"
        ) from error
    settings = {"OutputFlag": 0, "LazyConstraints": 1, "MIPGap": 0, "TimeLimit": seconds}
    try:
        with gurobipy.Env(params=settings) as env, gurobipy.Model(env=env) as model:
            return _branch_and_cut(problem, model)
    except gurobipy.GurobiError as error:
        size = len(problem) + len(problem.edges)
        raise InputError(f"Gurobi refused {size:,} variables: {error}. {_OTHERS}") from error


def _branch_and_cut(problem: Problem, model: Any) -> Solution:
    from gurobipy import GRB, quicksum

    costs, best = variable_costs(problem), solve_heuristic(problem).labels
    chosen = model.addMVar(len(costs), vtype=GRB.BINARY, obj=costs)
    chosen.Start = np.concatenate([best != DROPPED, problem.joined(best)]).astype(float)
    model.addConstr(coupling(problem) @ chosen <= 0)
    variables = chosen.tolist()

    def forbid_broken_cycles(_: Any, where: int) -> None:
        if where == GRB.Callback.MIPSOL:
            for cut, *detour in broken_cycles(problem, np.array(model.cbGetSolution(variables))):
                joined = quicksum(variables[edge] for edge in detour)
                model.cbLazy(joined - variables[cut] <= len(detour) - 1)

    model.optimize(forbid_broken_cycles)
    if model.SolCount:
        best = min(best, labels_of(problem, chosen.X), key=problem.objective)
    return Solution(best, problem.objective(best), max(model.ObjBound, costs.clip(max=0).sum()))
