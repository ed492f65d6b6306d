"""Print the figures of docs/tracking.md: python bench/tracking.py SET [SECTION ...]

SET is a folder with truth/, poses/ and boxes/. Times are CPU time.
"""

import resource
import sys
import time
from collections import deque
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np

from posearena.formats import read_annotations, read_results
from posearena.formats.clips import sequence_rows
from posearena.metrics import score
from posearena.tracking import Frame, Tracker
from posearena.tracking.boxes import box_filter, refine
from posearena.tracking.clock import Clock
from posearena.tracking.costs import default_costs
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.matching.hungarian import hungarian
from posearena.tracking.matching.joint_graph import joint_layers
from posearena.tracking.matching.windows import Windows
from posearena.tracking.sequences import table_boxes
from posearena.tracking.sightings import sighted
from posearena.tracking.solvers import relative_gap, solve

RAW = partial(Tracker, box_filter=False, refine=False, smooth=False)
ABLATION = {
    "Multicut": RAW(),
    "+ box filter": RAW(box_filter=True),
    "+ Refine": Tracker(smooth=False),
    "+ smoothing (the default)": Tracker(),
    "The default without boxes": RAW(smooth=True),
    "Hungarian, boxes, Refine": Tracker("hungarian", smooth=False),
    "Hungarian, boxes, Refine, smoothing": Tracker("hungarian"),
    "Online": Tracker(online=True),
}


def load(folder):
    truth = read_annotations(folder / "truth")
    poses, boxes = read_results(folder / "poses", truth), table_boxes(folder / "boxes", truth)
    spans = sequence_rows(truth).values()
    return truth, [[Frame(poses[row], boxes=boxes[row]) for row in rows] for rows in spans]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def tracked(tracker, videos, skeleton):
    return [poses for frames in videos for poses in tracker(frames, skeleton)]


def second_window(frames, size):
    """The problem of a video's second window: the first that has tracks to carry on."""
    problems = []

    def keep(problem):
        problems.append(problem)
        return solve(problem)

    evidence = Evidence(clock := Clock())
    sightings = sighted(box_filter(frames[: 2 * size], clock), clock, boxed=False)
    graph = joint_layers(hungarian(sightings, evidence), evidence, default_costs())
    list(Windows(clock, size, keep)(graph))
    return problems[1]


def ablation(truth, videos):
    for name, tracker in ABLATION.items():
        poses, seconds = timed(tracked, tracker, videos, truth.skeleton)
        metrics = score(truth, poses).metrics
        rates = [f"{metrics[key]:.1f}" for key in ("mota", "motp", "precision", "recall")]
        print("", name, *rates, metrics["switches"], f"{len(truth) / seconds:,.0f} |", sep=" | ")


def refinement(truth, videos):
    """What Refine takes from the detections themselves, before the tracker has dropped a joint."""
    frames = list(chain(*videos))
    given = [replace(f.poses, track_ids=np.arange(len(f.poses))) for f in frames]
    refined = [refine(poses, frame.boxes) for poses, frame in zip(given, frames, strict=True)]
    before, after = (score(truth, poses).metrics for poses in (given, refined))
    false, true = (abs(after[key] - before[key]) for key in ("false_positives", "misses"))
    print(
        f"Refine drops {false:,} of {before['false_positives']:,} false joints, and {true:,} true"
    )


def solvers(truth, videos):
    """Gurobi runs on the windows that its free licence allows."""
    for size, most_variables, exact in (2, 2000, ["highs", "gurobi"]), (6, np.inf, ["highs"]):
        problems = [second_window(frames, size) for frames in videos]
        problems = [p for p in problems if len(p) + len(p.edges) <= most_variables]
        variables = np.mean([len(problem) + len(problem.edges) for problem in problems])
        print(
            f"{len(problems)} windows of {size} frames, with {variables:.0f} variables on average"
        )
        runs = {
            name: [timed(solve, p, name, 5) for p in problems] for name in [*exact, "heuristic"]
        }
        bounds = [solution.bound for solution, _ in runs["highs"]]
        for name, results in runs.items():
            solutions, seconds = zip(*results, strict=True)
            gaps = [*map(relative_gap, [solution.objective for solution in solutions], bounds)]
            print(
                f"  {name}: {1000 * np.mean(seconds):.1f} ms; gap {np.mean(gaps):.4%} on average, "
                f"{max(gaps):.4%} at worst; {sum(gap < 1e-9 for gap in gaps)} proved optimal"
            )


def scaling(truth, videos):
    """The sequences end to end, over and over. The shorter run is first, as the peak only rises."""
    for count in 1_000, 10_000:
        frames = islice(cycle(chain(*videos)), count)
        _, seconds = timed(deque, Tracker()(frames, truth.skeleton), 0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count:,} frames: {seconds:.1f} s, peak memory {peak:.0f} MiB")


if __name__ == "__main__":
    data = load(Path(sys.argv[1]))
    for section in scaling, ablation, refinement, solvers:
        if section.__name__ in sys.argv[2:] or not sys.argv[2:]:
            section(*data)
