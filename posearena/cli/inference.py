"""The options that say how a trained model is run: testing settings, detector and refiner."""

import argparse
from typing import TYPE_CHECKING, Any

from posearena.cli.options import add_dotted
from posearena.errors import InputError
from posearena.importing import uncollected
from posearena.settings import nested, settings_of, take

if TYPE_CHECKING:
    from posearena.inference.detectors import DetectorSettings

MODEL = "a model.ckpt or its folder, an exported .onnx file, `keypoint-rcnn` or `vitpose`"
DETECTOR = "an R-CNN's checkpoint (several make an ensemble), hf:NAME, or an MMDetection config"


def add_precision(parser: argparse.ArgumentParser) -> None:
    text = "auto, bf16-mixed, 16-mixed or 32-true"
    parser.add_argument("--precision", default="auto", metavar="P", help=text)


def add_batch_size(parser: argparse.ArgumentParser) -> None:
    text = "the most pictures in one pass of the network; by default, what suits the device"
    parser.add_argument("--batch-size", type=int, metavar="N", help=text)


def add_detector_settings(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument(
        "--suppression", choices=("nms", "linear", "gaussian"),
        help="of the detector's boxes; the last two are Soft-NMS. Its other settings are given as "
        "in --detector.min_score 0.3",
    )  # fmt: skip
    add_dotted(parser, arguments, "detector")


def add_flip_and_scales(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--scales", dest="testing.scales", type=float, nargs="+", metavar="X",
        help="average over these multiples of the input size",
    )  # fmt: skip
    add(
        "--mirror", dest="testing.mirror", action=argparse.BooleanOptionalAction,
        help="flip test: average with the mirrored picture; by default, for all but video",
    )  # fmt: skip


def add_min_score(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-score", type=float, metavar="S",
        help="the lowest score of a pose that is taken for real; by default, the model's own",
    )  # fmt: skip


def add_detector_and_refiner(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    """What `predict`, `track` and `compare` share."""
    add = parser.add_argument
    add("--detector", action="append", default=[], metavar="SOURCE", help=DETECTOR)
    add_detector_settings(parser, arguments)
    add("--refiner", metavar="MODEL", help="a single-person model that looks at each pose again")


def add_testing(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    text = "the longer side; by default, as trained"
    parser.add_argument("--input-size", type=int, metavar="N", help=text)
    add_flip_and_scales(parser)
    add_min_score(parser)
    add_dotted(parser, arguments, "testing")
    parser.epilog = "Any testing setting can be overridden, as in --testing.decoder paf."


def testing_options(options: argparse.Namespace) -> dict[str, Any]:
    """What `add_testing` declares, as arguments of `load_estimator`."""
    with uncollected():
        from posearena.inference import Testing

    testing = nested(_under("testing", options))
    Testing().changed(testing)  # An unknown key is the user's mistake.
    return {"input_size": options.input_size, "min_score": options.min_score} | testing


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """What `predict` and `track` write, and need to know for it."""
    add = parser.add_argument
    add(
        "--out", required=True, metavar="PATH",
        help="its ending chooses the format: .json (COCO results), .csv, .slp, .h5 (DeepLabCut) "
        "or, for tracks, .txt (MOTChallenge)",
    )  # fmt: skip
    add(
        "--format", metavar="NAME",
        help="coco, csv, sleap, dlc, openpose or mot; or labels to fix: coco-labels, yolo or cvat",
    )  # fmt: skip
    add("--fps", type=float, metavar="N", help="the rate at which the frames were taken")
    add("--category", metavar="NAME", help="the kind of body, if the annotations have several")


def add_model_options(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add_testing(parser, arguments)
    add_precision(parser)
    add_batch_size(parser)
    parser.add_argument(
        "--engine", choices=("onnxruntime", "openvino"),
        help="what runs an exported model; by default, the one that will finish first",
    )  # fmt: skip
    add_detector_and_refiner(parser, arguments)


def model_options(options: argparse.Namespace) -> dict[str, Any]:
    """What `add_model_options` declares, as arguments of `load_estimator`."""
    own = {
        name: getattr(options, name) for name in ("precision", "batch_size", "engine", "refiner")
    }
    return own | {"detector": detector_settings(options)} | testing_options(options)


def detector_settings(options: argparse.Namespace) -> "DetectorSettings | None":
    given = _under("detector", options)
    given |= {"suppression": options.suppression} if options.suppression else {}
    if not options.detector:
        if given:
            raise InputError(f"the detector's {min(given)} is set, but there is no --detector")
        return None
    with uncollected():
        from posearena.inference.detectors import DetectorSettings

    return settings_of(DetectorSettings, given | {"source": options.detector}, "detector")


def _under(section: str, options: argparse.Namespace) -> dict[str, Any]:
    return take({k: v for k, v in vars(options).items() if v is not None}, f"{section}.")
