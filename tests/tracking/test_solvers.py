import itertools
import sys

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.tracking.solvers import DROPPED, Problem, solve


def random_problem(seed, nodes=7, density=0.6):
    rng = np.random.default_rng(seed)
    pairs = np.array(list(itertools.combinations(range(nodes), 2)))
    pairs = pairs[rng.random(len(pairs)) < density]
    return Problem(rng.normal(0, 1, nodes), pairs, rng.normal(-0.3, 2, len(pairs)))


def every_labelling(nodes):
    labellings = [[]]
    for _ in range(nodes):
        labellings = [[*so, n] for so in labellings for n in range(-1, max([-1, *so]) + 2)]
    return np.array(labellings)


def cost_of(problem, labels):
    """The objective of (..., V) labels, written out independently."""
    total = (labels >= 0) @ problem.node_costs
    for (a, b), cost in zip(problem.edges, problem.edge_costs, strict=True):
        total = total + cost * ((labels[..., a] == labels[..., b]) & (labels[..., a] >= 0))
    return total


def assert_valid(problem, solution):
    labels = solution.labels
    assert solution.objective == pytest.approx(cost_of(problem, labels))
    for cluster in set(labels) - {DROPPED}:
        members = set(np.flatnonzero(labels == cluster))
        reached = {min(members)}
        for _ in members:
            reached |= {n for e in problem.edges if reached & set(e) for n in e} & members
        assert reached == members


@pytest.fixture(params=["highs", "gurobi"])
def exact(request):
    if request.param == "gurobi":
        pytest.importorskip("gurobipy")
    return request.param


def test_exact_solvers_reach_the_brute_force_optimum(exact):
    labellings = every_labelling(7)
    for seed in range(40):
        problem = random_problem(seed, density=(0.3, 0.6, 1)[seed % 3])
        solution = solve(problem, exact)
        assert_valid(problem, solution)
        assert solution.objective == pytest.approx(cost_of(problem, labellings).min())
        assert solution.gap == pytest.approx(0, abs=1e-6)


def test_the_heuristic_is_valid_and_near_the_optimum():
    labellings = every_labelling(7)
    problems = [random_problem(seed) for seed in range(100)]
    solutions = [solve(problem) for problem in problems]
    for problem, solution in zip(problems, solutions, strict=True):
        assert_valid(problem, solution)
        assert solution.gap is None
    best = sum(cost_of(problem, labellings).min() for problem in problems)
    assert best - 1e-6 <= sum(solution.objective for solution in solutions) <= 0.98 * best


def test_a_cycle_with_no_triangle_is_not_left_broken(exact):
    ring = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [0, 4]])
    problem = Problem.summed(np.full(5, -1.0), ring, np.array([-3, -3, -1, -3, 10.0]))
    solution = solve(problem, exact)
    assert solution.objective == -14
    assert solution.labels[0] != solution.labels[4]


def test_out_of_time_gives_a_valid_partition_and_its_gap(exact):
    problem = random_problem(0, nodes=40, density=0.3)
    solution = solve(problem, exact, seconds=1e-4)
    assert_valid(problem, solution)
    assert solution.bound < solution.objective <= solve(problem).objective
    assert 0 < solution.gap < 1


@pytest.mark.parametrize("nodes", [0, 3])
def test_graphs_without_edges(exact, nodes):
    problem = Problem.summed(np.array([-1, 2, -3.0])[:nodes], np.zeros((0, 2), int), np.zeros(0))
    for solver in "heuristic", exact:
        assert solve(problem, solver).objective == problem.node_costs.clip(max=0).sum()


def test_parallel_edges_add_up_and_loops_vanish():
    pairs = np.array([[1, 0], [0, 1], [2, 2], [2, 1]])
    problem = Problem.summed(np.zeros(3), pairs, np.array([1, 2, 4, 8.0]))
    assert problem.edges.tolist() == [[0, 1], [1, 2]]
    assert problem.edge_costs.tolist() == [3, 8]


def test_missing_gurobi_names_the_other_solvers(monkeypatch):
    monkeypatch.setitem(sys.modules, "gurobipy", None)
    with pytest.raises(InputError, match=r"not installed.*highs.*heuristic"):
        solve(random_problem(0), "gurobi")


def test_gurobi_over_its_licence_names_the_other_solvers():
    pytest.importorskip("gurobipy")
    try:
        solve(random_problem(0, nodes=100), "gurobi", seconds=0.1)
    except InputError as error:
        assert "highs" in str(error) and "heuristic" in str(error)
    else:
        pytest.skip("this Gurobi licence has no size limit")
