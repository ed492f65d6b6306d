"""What is timed: each case as a command line, and as the call that means the same."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench.wide import inputs as made
from bench.wide.inputs import Inputs
from posearena import leaderboard
from posearena.drawing.scenes import Scenes

POSE_FILES = {
    "coco": "out.json", "csv": "out.csv", "sleap": "out.slp", "dlc": "out.h5", "mot": "out.txt",
    "openpose": "out",
}  # fmt: skip


class Case(NamedTuple):
    """Outputs are relative paths. A `long` case runs only once, as a call."""

    name: str
    command: list[Any]
    function: str | None = None
    arguments: dict[str, Any] | None = None
    long: bool = False


def start(_: Inputs) -> Iterator[Case]:
    for command in [], ["predict"], ["fit"], ["track"], ["evaluate"], ["export"], ["data"]:
        yield Case(" ".join([*command, "--help"]), [*command, "--help"])
    yield Case("recipe gpn-small", ["recipe", "gpn-small"])


def data(inputs: Inputs) -> Iterator[Case]:
    for count in 1, inputs.images:
        long = count > 1
        line = ["data", "generate", "--out", "out", "--train", count, "--val", 1]
        given = {"out": Path("out"), "scenes": Scenes(count, 1)}
        yield Case(f"data generate, {_images(count)}", line, "posearena:generate", given, long)
        labels, _ = made.dataset(inputs, count)
        line = ["data", "check", labels, "--sheet", "out.jpg"]
        given = {"path": labels, "sheet": "out.jpg"}
        yield Case(f"data check, {_images(count)}", line, "posearena:check", given, long)


def evaluate(inputs: Inputs) -> Iterator[Case]:
    truths = {_images(count): made.dataset(inputs, count)[0] for count in (1, inputs.images)}
    truths |= {f"100 scenes of {count}": made.crowded_labels(inputs, count) for count in (1, 50)}
    for size, truth in truths.items():
        results = made.guesses(truth)
        given = {"truth_path": truth, "results_path": results}
        yield Case(f"evaluate, {size}", ["evaluate", truth, results], "posearena:evaluate", given)


def board(inputs: Inputs) -> Iterator[Case]:
    for count in 1, inputs.images:
        truth, _ = made.dataset(inputs, count)
        given = {"board": "out", "truth": truth, "results": made.guesses(truth), "name": "made"}
        line = ["leaderboard", "add", "out", truth, given["results"], "--name", "made"]
        yield Case(f"leaderboard add, {_images(count)}", line, "posearena.leaderboard:add", given)
    leaderboard.add(**given | {"board": (filled := inputs.scratch / "board")})
    line = ["leaderboard", "show", filled]
    yield Case("leaderboard show", line, "posearena.leaderboard:standings", {"board": filled})


def predict(inputs: Inputs) -> Iterator[Case]:
    yield _model_case("predict", inputs, "gpn", "1 image", made.photograph(inputs))
    yield _model_case("predict", inputs, "gpn", "a 4K image", made.photograph_4k(inputs))
    for count in 1, 50:
        labels, boxes = made.scene(inputs, count)
        size = f"a generated scene of {count}"
        yield _model_case("predict", inputs, "top-down", size, labels, boxes=boxes)


def folder(inputs: Inputs) -> Iterator[Case]:
    """Two sizes show whether memory grows."""
    few = max(1, inputs.images // 20)
    for model, count in ("mspaf", few), ("mask-rcnn", few), ("gpn", few), ("gpn", inputs.images):
        _, pictures = made.dataset(inputs, count)
        yield _model_case("predict", inputs, model, _images(count), pictures)._replace(long=True)


def video(inputs: Inputs) -> Iterator[Case]:
    for frames in max(1, inputs.frames // 50), inputs.frames:
        for command in "predict", "track":
            clip = made.video(inputs, frames)
            case = _model_case(command, inputs, "gpn", f"a video of {frames:,} frames", clip)
            yield case._replace(long=frames == inputs.frames)


def track(inputs: Inputs) -> Iterator[Case]:
    """From stored poses, with no model."""
    poses = inputs.samples / "tracking/dev/poses"
    for size, source in ("1 sequence", min(poses.iterdir())), ("all sample sequences", poses):
        line, given = ["track", "--poses", source, "--out", "out"], {"poses": source, "out": "out"}
        yield Case(f"track --poses, {size}", line, "posearena:track_poses", given, source == poses)
    truth, poses = (inputs.samples / "tracking/fit" / part for part in ("truth", "poses"))
    given = {"truth": truth, "poses": poses, "out": "out.json"}
    yield Case("track fit", [], "posearena.tracking:fit_tracker", given, long=True)


def detect(inputs: Inputs) -> Iterator[Case]:
    model, (labels, _) = inputs.models / "mask-rcnn", made.dataset(inputs, 1)
    line = ["detect", model, labels, "--out", "out.json"]
    given = {"settings": model, "source": labels, "out": "out.json"}
    yield Case("detect, 1 image", line, "posearena:detect", given)


def export(inputs: Inputs) -> Iterator[Case]:
    int8 = {"int8": True, "data": inputs.samples / "coco"}
    for model, name, options in ("gpn", "", {}), ("gpn", " --int8", int8), ("mask-rcnn", "", {}):
        given = {"model": inputs.models / model, "out": "out.onnx"} | options
        yield Case(f"export {model}{name}", [], "posearena:export", given, long=True)


def exported(inputs: Inputs) -> Iterator[Case]:
    """Files in int8, with the default settings."""
    for model in "gpn", "mspaf", "one-stage", "mask-rcnn":
        path, few = made.exported(inputs, model), max(1, inputs.images // 20)
        for size, source in (
            ("1 image", made.photograph(inputs)),
            (_images(few), made.dataset(inputs, few)[1]),
        ):
            given = {"model": path, "source": source, "out": "out.json"}
            line = ["predict", path, source, "--out", "out.json"]
            yield Case(
                f"predict {model}.onnx, {size}", line, "posearena:predict", given, source.is_dir()
            )
    path, clip = made.exported(inputs, "gpn"), made.video(inputs, inputs.frames)
    for command, name, options in (
        ("predict", "", {}),
        ("predict", " --engine openvino", {"engine": "openvino"}),
        ("predict", " --draw", {"draw": "out.mp4"}),
        ("track", "", {}),
        ("track", " --draw", {"draw": "out.mp4"}),
        ("track", " --online", {"online": True}),
        ("suggest", "", {"out": "out"}),
    ):
        given = {"model": path, "source": clip, "out": "out.json"} | options
        name = f"{command} gpn.onnx{name}, {inputs.frames:,} frames"
        yield Case(name, [], f"posearena:{command}", given, long=True)


def labels(inputs: Inputs) -> Iterator[Case]:
    """Each tool's labels, written and then read and scored."""
    for format in "coco", "yolo", "sleap", "dlc", "cvat", "label-studio":
        for count in 10, inputs.images:
            source, size = made.dataset(inputs, count)[0], f"{format}, {_images(count)}"
            out = inputs.scratch / f"{format}-{count}"
            given = {"source": source, "out": out, "format": format}
            yield Case(f"data convert to {size}", [], "posearena:convert", given, long=True)
            given = {"path": out}
            yield Case(f"reading {size}", [], "posearena.formats:read_splits", given, long=True)


def poses(inputs: Inputs) -> Iterator[Case]:
    """Each format of poses, written with no model."""
    for format, out in POSE_FILES.items():
        for frames in 10, 10 * inputs.frames:
            given = {"out": Path(out), "format": format, "frames": frames}
            given |= {"video": made.video(inputs, 10)}
            name = f"writing {format}, {frames:,} generated frames"
            yield Case(name, [], "bench.wide.inputs:write_tracks", given, long=True)


def boxes(inputs: Inputs) -> Iterator[Case]:
    """MOTChallenge's files, with the truth as the results."""
    for sequence in sorted((inputs.samples / "pedestrians").glob("*/")):
        results = sequence / "gt/gt.txt"
        given = {"truth_path": sequence, "results_path": results}
        line = ["evaluate", sequence, results]
        yield Case(f"evaluate {sequence.name}", line, "posearena:evaluate", given)


def fit(inputs: Inputs) -> Iterator[Case]:
    """So few steps that all the time is overhead."""
    coco = inputs.samples / "coco"
    line = ["fit", "gpn-small", "--data", coco, "--out", "out", "--steps", 2]
    given = {"recipe": "gpn-small", "out": "out", "data": coco, "overrides": {"budget.steps": 2}}
    yield Case("fit gpn-small, 2 steps", line, "posearena:fit", given)
    given |= {"recipe": "auto", "data": inputs.samples / "bees"}
    yield Case("fit auto on the bees, 2 steps", [], "posearena:fit", given, long=True)


def compare(inputs: Inputs) -> Iterator[Case]:
    truth, _ = made.dataset(inputs, inputs.images)
    results = {f"made {seed}": made.guesses(truth, seed) for seed in range(3)}
    given = {"recipe": None, "out": "out", "data": truth, "results": results}
    name = f"compare, three result files, {_images(inputs.images)}"
    yield Case(name, [], "posearena:compare", given, long=True)


def demo(_: Inputs) -> Iterator[Case]:
    given = {"out": "out", "overrides": {"budget.steps": 2}}
    yield Case("demo, 2 steps", [], "posearena:demo", given, long=True)


SECTIONS = {
    section.__name__: section
    for section in (
        start, data, evaluate, board, predict, folder, video, track, detect, export, exported,
        labels, poses, boxes, fit, compare, demo,
    )
}  # fmt: skip


def _model_case(
    command: str, inputs: Inputs, model: str, size: str, source: Path, **files: Path
) -> Case:
    """Unmirrored, which leaves the network its least share of the time."""
    path = inputs.models / model
    line = [command, path, source, "--out", "out.json", "--no-mirror"]
    line += [f"--{name}={file}" for name, file in files.items()]
    given = {"model": path, "source": source, "out": "out.json", "mirror": False, **files}
    return Case(f"{command} {model}, {size}", line, f"posearena:{command}", given)


def _images(count: int) -> str:
    return f"{count:,} image{'s' * (count > 1)}"
