"""Time posearena and its peers in turn, check their outputs, and write runs/bench.json."""

import argparse
import os
import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from bench.harness import ROOT, Measurement, Setting, isolated, samples_folder, update
from posearena import InputError, __version__


class Row(NamedTuple):
    """A function from a `Setting` to named measurements, and the ratio that they aim at."""

    function: str
    peer: str
    aim: float
    one_core: bool


ROWS = {
    "decode_paf": Row("bench.decoding:decode_paf", "sleap-nn", 20, True),
    "decode_partition": Row("bench.decoding:decode_partition", "sleap-nn", 20, True),
    "load_bottom_up": Row("bench.loading:load_bottom_up", "MMPose", 5, True),
    "load_top_down": Row("bench.loading:load_top_down", "MMPose", 2, True),
    "train_to_ap": Row("bench.training:train_to_ap", "MMPose", 4, False),
    "train_bees": Row("bench.bees:train_bees", "sleap-nn", 4, False),
    "keypoint_rcnn_predict": Row("bench.predicting:keypoint_rcnn_predict", "torchvision", 2, False),
    "score_coco": Row("bench.scoring:score_coco", "hotcoco", 1, True),
    "predict_photo": Row("bench.commands:predict_photo", "Ultralytics", 2, False),
    "predict_video": Row("bench.commands:predict_video", "Ultralytics", 2, False),
}
HEADING = """\
| Row | Time for | Ours | Peer | Ratio | Aim | Quality, ours and the peer's |
|---|---|---|---|---|---|---|"""


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    add("--unseen", action="store_true", help="inputs not used for tuning, to bench-unseen.json")
    add("--runs", type=Path, default=ROOT / "runs", metavar="DIR", help="for records and models")
    add("--limit", type=int, metavar="N", help="a quick look at N images, which is not recorded")
    add("--minutes", type=float, default=Setting.minutes, metavar="M", help="the peer's training")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; choose among {', '.join(ROWS)}")
    if options.minutes <= 0 or (options.limit is not None and options.limit <= 0):
        parser.error("--minutes and --limit must be above 0")
    coco, runs = samples_folder() / "coco", options.runs.resolve()
    records = runs / ("bench-unseen.json" if options.unseen else "bench.json")

    lines, faults = [HEADING], []
    for name in options.rows or ROWS:
        row = ROWS[name]
        print(f"{name}, against {row.peer}", file=sys.stderr, flush=True)
        try:
            with TemporaryDirectory() as scratch:
                given = coco, runs, Path(scratch), options.unseen, options.limit, options.minutes
                found = isolated(row.function, Setting(*given), row.one_core)
        except InputError as error:
            # One peer that does not install should not cost the other rows.
            faults.append(f"{name}: {error}")
            update(records, {name: None} if options.limit is None else {})
            continue
        if options.limit is None:
            record(records, row, found)
        lines += [table_line(label, row, each) for label, each in found.items()]
        faults += [f"{label}: {fault}" for label, each in found.items() for fault in each.faults]
    print("\n".join(lines))
    if faults:
        sys.exit("\n".join(["These rows are void:", *faults]))


def record(path: Path, row: Row, found: Mapping[str, Measurement]) -> None:
    """Put the timings in `path`, unless they are void, and all else in a file beside it."""
    update(path, {name: None if each.faults else each.timing for name, each in found.items()})
    details = {name: asdict(each) | _machine(row) for name, each in found.items()}
    update(path.with_stem(f"{path.stem}-details"), details)


def table_line(name: str, row: Row, found: Measurement) -> str:
    ratio = found.timing["ratio"]
    cells = [
        name,
        found.unit,
        _duration(found.ours),
        f"{_duration(found.peer)} ({found.details.get('peer', row.peer)})",
        "void" if found.faults else f"{ratio:.2f}",
        f"{row.aim:g}{' (missed)' * (ratio < row.aim)}",
        "{:.1f} and {:.1f} {}".format(*found.quality, found.measure).replace("nan", "unknown"),
    ]
    return f"| {' | '.join(cells)} |"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _machine(row: Row) -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    shared = "torch", "torchvision", "numpy", "numba", "opencv-python-headless", "pycocotools"
    return {
        "processor": next(models, platform.machine()),
        "cores": 1 if row.one_core else len(os.sched_getaffinity(0)),
        "versions": {"python": platform.python_version(), "posearena": __version__}
        | {name: version(name) for name in shared},
    }


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"bench: {error}")
