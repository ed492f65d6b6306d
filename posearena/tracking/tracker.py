"""The tracker's steps, joined into one stream from detections to poses with identities."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from posearena.errors import InputError
from posearena.structures import Poses, Skeleton
from posearena.tracking import boxes
from posearena.tracking.costs import Costs, default_costs
from posearena.tracking.doubts import Doubt
from posearena.tracking.frame import Frame
from posearena.tracking.graph import layers
from posearena.tracking.hungarian import hungarian
from posearena.tracking.postprocessing import postprocessed
from posearena.tracking.solvers import Problem, Solution, Solver, relative_gap, solve
from posearena.tracking.stitching import stitched
from posearena.tracking.weak_joints import without_weak_joints
from posearena.tracking.windows import Windows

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


@dataclass
class Tracks(Iterator[Poses]):
    """One video's tracked poses, a frame at a time.

    Attributes:
        doubts: The moments to check, the most doubtful first. Whole once the last frame is out.
    """

    _frames: Iterator[Poses]
    doubts: list[Doubt] = field(default_factory=list)

    def __next__(self) -> Poses:
        return next(self._frames)


@dataclass(frozen=True)
class Tracker:
    """Gives the poses of a video identities. One tracker serves any number of videos.

    Args:
        method: `multicut` regroups joints; `hungarian`, the baseline, matches whole poses.
        solver: Of the multicut: `heuristic`, or the exact `highs` or `gurobi`.
        window: The frames that are partitioned together.
        time_limit: The seconds that an exact solver may spend on one window.
        costs: From `load_costs` or `fit_costs`.
        box_filter: Where frames have boxes, drop the joints that lie in none.
        refine: Where frames have boxes, drop a pose's joints outside its own.
        smooth: Smooth the tracks and fill their gaps. Without it no joint is moved or added.
        count: How many bodies there are, if that is known. There are never more identities.
        online: Give each frame's result before reading the next frame.
        appearance: Where frames have pictures, use the colours of the bodies.
    """

    method: Method = "multicut"
    solver: Solver = "heuristic"
    window: int = 24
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
        if self.window < 1:
            raise InputError(f"the window must be at least 1 frame, not {self.window}")
        if self.count is not None and self.count < 1:
            raise InputError(f"the count must be at least 1, not {self.count}")
        if not self.time_limit > 0:
            raise InputError(f"the time limit must be above 0 seconds, not {self.time_limit}")

    def __call__(self, frames: Iterable[Frame], skeleton: Skeleton, fps: float = 30) -> Tracks:
        """One `Poses` for each of one video's frames, which were taken `fps` to the second.

        Track ids count from 0. A joint that was filled in has a position, and the score 0. Poses
        that come with `boxes`, which they were estimated in, leave with their track's boxes.
        """
        pending: deque[np.ndarray | None] = deque()  # Just the boxes: a `tee` would hold images.

        def noted(frame: Frame) -> Frame:
            pending.append(frame.boxes if self.refine else None)
            return frame

        frames = map(noted, boxes.box_filter(frames) if self.box_filter else frames)
        if self.method == "hungarian":
            tracked = hungarian(frames, len(skeleton))
        else:
            windows = Windows(self.costs, len(skeleton), self.window, self._solve)
            tracked = stitched(windows(layers(frames, self.costs)))
        refined = (boxes.refine(poses, pending.popleft()) for poses in tracked)
        cleaned = postprocessed(refined, self.smooth)
        return Tracks(without_weak_joints(cleaned, self.costs.joint_threshold))

    def _solve(self, problem: Problem) -> Solution:
        start = time.perf_counter()
        solution = solve(problem, self.solver, self.time_limit)
        self.log.add(solution, time.perf_counter() - start)
        return solution
