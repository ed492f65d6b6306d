"""The tracker's steps, joined into one stream from detections to poses with identities."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal, get_args

import numpy as np

from posearena.errors import InputError, checked_rate
from posearena.structures import Poses, Skeleton
from posearena.tracking import boxes
from posearena.tracking.cleaning.coasting import coasted
from posearena.tracking.cleaning.tracks import cleaned
from posearena.tracking.clock import USUAL_FPS, Clock
from posearena.tracking.costs import Costs, default_costs
from posearena.tracking.doubts import Doubt, Doubts
from posearena.tracking.evidence.colours import Colours
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.frame import Frame, twins_of
from posearena.tracking.joining.offline import joined
from posearena.tracking.joining.online import OnlineJoiner
from posearena.tracking.matching.hungarian import hungarian
from posearena.tracking.matching.joint_graph import joint_layers
from posearena.tracking.matching.pose_graph import pose_layers
from posearena.tracking.matching.sides import unflipped
from posearena.tracking.matching.windows import WINDOW, Windows
from posearena.tracking.sightings import Sighting, sighted
from posearena.tracking.solvers import Problem, Solution, Solver, relative_gap, solve
from posearena.tracking.weak_joints import without_weak_joints

Method = Literal["multicut", "hungarian"]
METHODS: tuple[Method, ...] = get_args(Method)
SOLVERS: tuple[Solver, ...] = get_args(Solver)


@dataclass
class SolverLog:
    """Sums over all the windows that a tracker has solved. Only exact solvers give a `bound`."""

    windows: int = 0
    seconds: float = 0
    objective: float = 0
    bound: float | None = None

    def add(self, solution: Solution, seconds: float) -> None:
        self.windows += 1
        self.seconds += seconds
        self.objective += solution.objective
        if solution.bound is not None:
            self.bound = (self.bound or 0) + solution.bound

    def __str__(self) -> str:
        gap = "" if self.bound is None else f", gap {relative_gap(self.objective, self.bound):.3%}"
        windows = f"{self.windows} window{'s' * (self.windows != 1)}"
        return f"{windows} in {self.seconds:.2f} s, objective {self.objective:.1f}{gap}"


@dataclass(frozen=True)
class Tracks(Iterator[Poses]):
    """One video's tracked poses, a frame at a time."""

    _frames: Iterator[Poses]
    _doubts: Doubts

    def __next__(self) -> Poses:
        return next(self._frames)

    @property
    def doubts(self) -> list[Doubt]:
        """The moments to check, the most doubtful first. Whole once the last frame is out."""
        return self._doubts.ranked()


@dataclass(frozen=True)
class Tracker:
    """Gives the poses of a video identities. One tracker serves any number of videos.

    Args:
        method: `multicut`, or `hungarian`: the baseline, which matches from frame to frame.
        solver: Of the multicut: `heuristic`, or the exact `highs` or `gurobi`.
        window: The frames that are partitioned together. By default those of 0.8 s; online, one.
        time_limit: The seconds that an exact solver may spend on one window.
        costs: From `load_costs` or `fit_costs`.
        box_filter: Where frames have boxes, drop the joints that lie in none.
        refine: Where frames have boxes, drop a pose's faint joints outside its own.
        smooth: Smooth the tracks and fill their gaps. Without it no joint is moved or added.
        count: How many bodies there are, if that is known. There are never more identities.
        online: Give each frame's result before reading the next frame.
        appearance: Where frames have pictures, use the colours of the bodies.
    """

    method: Method = "multicut"
    solver: Solver = "heuristic"
    window: int | None = None
    time_limit: float = 10
    costs: Costs = field(default_factory=default_costs, repr=False)
    box_filter: bool = True
    refine: bool = True
    smooth: bool = True
    count: int | None = None
    online: bool = False
    appearance: bool = True
    log: SolverLog = field(default_factory=SolverLog, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("tracker", self.method, METHODS),
            ("solver", self.solver, SOLVERS),
        ):
            if value not in choices:
                raise InputError(f"the {name} must be one of {', '.join(choices)}, not {value!r}")
        if self.window is not None and self.window < 1:
            raise InputError(f"the window must be at least 1 frame, not {self.window}")
        if self.count is not None and self.count < 1:
            raise InputError(f"the count must be at least 1, not {self.count}")
        if not self.time_limit > 0:
            raise InputError(f"the time limit must be above 0 seconds, not {self.time_limit}")

    def __call__(
        self, frames: Iterable[Frame], skeleton: Skeleton, fps: float = USUAL_FPS
    ) -> Tracks:
        """One `Poses` for each of one video's frames, which were taken `fps` to the second.

        Unless the tracker is online, the first comes once the last frame has been read. Track ids
        count from 0. A joint that was filled in has a position, and the score 0. Poses that come
        with `boxes`, which they were estimated in, leave with their track's boxes; a body that is
        hidden for a moment then has a box and no joints.
        """
        checked_rate(fps)
        doubts = Doubts(clock := Clock.of_video(fps))
        tracked = self._tracked(iter(frames), skeleton, clock, doubts)
        return Tracks(without_weak_joints(tracked, self.costs.joint_threshold), doubts)

    def _tracked(
        self, frames: Iterator[Frame], skeleton: Skeleton, clock: Clock, doubts: Doubts
    ) -> Iterator[Poses]:
        # The first pose tells whether the video's come with boxes.
        for first in frames:
            if len(first.poses):
                break
            doubts.first_frame += 1
            yield replace(first.poses, track_ids=np.zeros(0, np.int64))
        else:
            return
        evidence = Evidence(clock)
        matched = self._matched(chain([first], frames), first, skeleton, evidence)
        if self.refine:
            matched = (replace(s, poses=boxes.refine(s.poses, s.boxes)) for s in matched)
        if self.online:
            tracked = OnlineJoiner(evidence, self.count, doubts)(matched)
            tracked = coasted(tracked, clock) if self.smooth else tracked
        else:
            tracked = joined(matched, evidence, self.count, doubts)
            tracked = cleaned(tracked, twins_of(skeleton), clock, self.smooth)
        yield from (frame.as_seen() for frame in tracked)

    def _matched(
        self, frames: Iterator[Frame], first: Frame, skeleton: Skeleton, evidence: Evidence
    ) -> Iterator[Sighting]:
        """With identities that hold for a fraction of a second."""
        clock, boxed = evidence.clock, first.poses.boxes is not None
        if self.box_filter:
            frames = boxes.box_filter(frames, clock, looks_ahead=not self.online)
        colours = Colours(skeleton) if self.appearance and first.image is not None else None
        followed = hungarian(sighted(frames, clock, boxed, colours), evidence)
        if self.online:  # Otherwise the frames on both sides tell, when the tracks are cleaned.
            followed = unflipped(followed, twins_of(skeleton), clock)
        if self.method == "hungarian":
            return (sighting for sighting, _ in followed)
        windows = Windows(
            clock, 1 if self.online else self.window or clock.frames(WINDOW), self._solve
        )
        if boxed:
            return windows(pose_layers(followed, evidence))
        return windows(joint_layers(followed, evidence, self.costs))

    def _solve(self, problem: Problem) -> Solution:
        start = time.perf_counter()
        solution = solve(problem, self.solver, self.time_limit)
        self.log.add(solution, time.perf_counter() - start)
        return solution
