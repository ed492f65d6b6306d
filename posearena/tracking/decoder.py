"""The multicut as a single-image decoder: the tracker's graph of one frame, with no grouping."""

from dataclasses import dataclass, field, replace

import numpy as np

from posearena.decoders import BottomUpDecoder
from posearena.decoders.peaks import Peaks
from posearena.structures import Candidates, Poses, Skeleton
from posearena.tracking.clock import Clock
from posearena.tracking.costs import Costs, default_costs
from posearena.tracking.frame import extent, length
from posearena.tracking.matching.edges import model_edges, spatial_edges
from posearena.tracking.matching.joint_graph import edge_costs, edge_odds
from posearena.tracking.matching.nodes import nodes_of, with_ungrouped
from posearena.tracking.matching.windows import best_members
from posearena.tracking.scale import Scale
from posearena.tracking.solvers import Problem, Solver, solve


@dataclass(frozen=True)
class MulticutDecoder(BottomUpDecoder):
    """Groups another decoder's candidates by their votes or links, in place of its own grouping.

    Use it as `estimator.decoder = MulticutDecoder(source=estimator.decoder)`.
    """

    source: BottomUpDecoder = field(kw_only=True)
    solver: Solver = "heuristic"
    costs: Costs = field(default_factory=default_costs, repr=False)

    def candidates(
        self, peaks: Peaks, fields: np.ndarray, stride: int, skeleton: Skeleton
    ) -> Candidates:
        return self.source.candidates(peaks, fields, stride, skeleton)

    def members(self, candidates: Candidates, skeleton: Skeleton) -> np.ndarray:
        joints = len(skeleton)
        singles = with_ungrouped(Poses.empty(joints), candidates, len(candidates))
        nodes, _ = nodes_of(singles, Scale(Clock()), self.costs, first=0, time=0)
        nodes = replace(nodes, sizes=_sizes(candidates, joints), odds=np.zeros(len(nodes)))
        edges = {"twins": spatial_edges(nodes)["twins"], **model_edges(nodes, candidates)}
        odds = edge_odds(edges, self.costs)
        if "links" in edges:
            # Only they hold a person together here, so they count from a pair with no support,
            # which has no edge. Otherwise a weak link would repel more than none.
            unsupported = {**edges["links"].features, "support": np.zeros_like(odds["links"])}
            odds["links"] -= self.costs.log_odds("links", unsupported)
        pairs, costs = edge_costs(edges, odds, joints)
        # Every candidate is worth keeping, since AP ranks weak poses low and does not punish them.
        # But a low-scoring one must not outvote a confident one.
        confidence = np.sqrt(candidates.scores[pairs].prod(axis=1))
        problem = Problem.summed(-candidates.scores, pairs, costs * confidence)
        labels = solve(problem, self.solver).labels
        return best_members(labels, candidates.types, -candidates.scores, joints)[1]


def _sizes(candidates: Candidates, num_joints: int) -> np.ndarray:
    """(M,) pixels: the extent of the candidates that vote, or else lie, nearest to each."""
    places = candidates.points if candidates.votes is None else candidates.votes
    remoteness = length(places[:, None] - places) / candidates.scores.clip(1e-6)
    nearest = remoteness.argsort(axis=1)[:, :num_joints]
    return 2 * extent(candidates.points[nearest]).clip(1)  # They huddle closer than a pose does.
