import argparse
from typing import TYPE_CHECKING

import posearena
from posearena.cli.inference import MODEL, add_model_options, add_output_options, model_options
from posearena.importing import uncollected
from posearena.leaderboard.tables import printable
from posearena.progress import say

if TYPE_CHECKING:
    from posearena.tracking.moments import Moment

USAGE = """posearena track MODEL VIDEO --out FILE [--boxes FILE] [--count N] [--online]
       posearena track --poses DIR [--boxes DIR] --out DIR
       posearena track fit TRUTH (--poses DIR | --model MODEL) --out FILE"""
SOURCE = (
    "a video, a folder of frames, MOTChallenge sequences or annotations; with --online, also a "
    "camera's device or a stream's address"
)
BOXES = (
    "a detector's boxes: for a video, in MOTChallenge's format; for annotations or --poses, as "
    "COCO results, a file for each sequence"
)
MOMENTS_SHOWN = 5


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.usage, add = USAGE, parser.add_argument
    add("--poses", metavar="DIR", help="any detector's per-frame poses, as PoseTrack files")
    add("--costs", metavar="FILE", help="from `track fit`, in place of the shipped costs")
    add("--images", metavar="DIR", help="where an annotation file's frames are")
    add("--boxes", metavar="PATH", help=BOXES)
    add_model_options(parser, arguments)
    if arguments[:1] == ["fit"]:
        _fit(parser, arguments[1:])
    else:
        _track(parser, arguments)


def _track(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help=MODEL)
    add("video", nargs="?", metavar="VIDEO", help=SOURCE)
    add_output_options(parser)
    add("--count", type=int, metavar="N", help="how many bodies there are; no more get identities")
    add("--online", action="store_true", help="write each frame's result before reading the next")
    add("--draw", metavar="FILE", help="a video to draw into, with each track's number and colour")
    add("--tracker", dest="method", metavar="NAME", help="multicut (the default) or hungarian")
    add("--solver", metavar="NAME", help="heuristic (the default), highs or gurobi")
    add("--window", type=int, metavar="N", help="frames solved together")
    add("--time-limit", type=float, metavar="S", help="an exact solver's seconds for one window")
    add("--no-refine", action="store_true", help="keep the joints outside a pose's own box")
    add("--no-smooth", action="store_true", help="move and fill in no joint")
    add("--no-appearance", action="store_true", help="do not use the colours of the bodies")
    add(
        "--doubts",
        type=int,
        default=MOMENTS_SHOWN,
        metavar="N",
        help="list so many moments to check (%(default)s)",
    )
    options = parser.parse_intermixed_args(arguments)
    if (options.model is not None) if options.poses else (options.video is None):
        parser.error("give either MODEL and VIDEO, or --poses")
    if options.poses and options.draw:
        parser.error("--draw needs pictures, which --poses has none of")
    if options.poses and (options.detector or options.refiner):
        parser.error("--detector and --refiner need pictures, which --poses has none of")
    with uncollected():
        from posearena.tracking import Tracker, load_costs, track_poses

    settings = "method", "solver", "window", "time_limit", "count", "online"
    chosen = {name: getattr(options, name) for name in settings}
    tracker = Tracker(
        **{name: value for name, value in chosen.items() if value is not None},
        costs=load_costs(options.costs),
        refine=not options.no_refine,
        smooth=not options.no_smooth,
        appearance=not options.no_appearance,
    )
    if options.poses:
        doubts = track_poses(
            options.poses,
            options.out,
            options.boxes,
            tracker,
            options.min_score,
            options.format,
            options.fps,
        )
    else:
        names = "draw", "images", "boxes", "format", "fps", "category"
        more = {name: getattr(options, name) for name in names}
        more |= model_options(options)
        doubts = posearena.track(options.model, options.video, options.out, tracker=tracker, **more)
    if tracker.log.windows:
        say(f"{tracker.solver}: {tracker.log}")
    say(f"The tracks are in {options.out}")
    _list_moments(doubts, options.doubts)


def _list_moments(doubts: list["Moment"], most: int) -> None:
    """The most doubtful, in the order in which a person comes to them."""
    if shown := sorted(doubts[: max(most, 0)]):
        rest = f" ({len(shown)} of {len(doubts)}; --doubts N lists more)" * (len(doubts) > most)
        say(f"Identities are least certain here{rest}:")
        are_several = len({each.video for each in doubts}) > 1
        for each in shown:
            say(f"  {printable(each.video)}, {each}" if are_several else f"  {each}")


def _fit(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument(
        "truth", metavar="TRUTH", help="labelled sequences, or a dataset for its training split"
    )
    parser.add_argument("--out", required=True, metavar="FILE")
    parser.add_argument("--model", metavar="MODEL", help="fit to this model's own detections")
    parser.add_argument("--fps", type=float, metavar="N", help="the rate of the labelled frames")
    options = parser.parse_args(arguments)
    if bool(options.poses) == bool(options.model):
        parser.error("give either --poses or --model")
    if options.poses and options.boxes:
        parser.error("--boxes are for --model")
    if options.poses:
        from posearena.tracking import fit_tracker

        fit_tracker(options.truth, options.poses, options.out, options.costs, options.fps)
    else:
        from posearena.checkpoints.loading import load_estimator
        from posearena.inference.tracked import fit_to_model
        from posearena.memory import keep_freed_memory

        keep_freed_memory()
        alone = bool(options.boxes) and not options.detector
        estimator = load_estimator(options.model, boxes_given=alone, **model_options(options))
        fit_to_model(
            options.truth,
            estimator,
            options.out,
            options.costs,
            options.images,
            options.boxes,
            options.fps,
        )
