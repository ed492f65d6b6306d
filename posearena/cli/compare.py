import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posearena.cli.going_on import offering_to_go_on
from posearena.cli.inference import (
    add_detector_and_refiner,
    add_flip_and_scales,
    add_min_score,
    detector_settings,
)
from posearena.cli.options import add_category, add_training_options, label_sets, parse, yaml_value
from posearena.errors import InputError

if TYPE_CHECKING:
    from posearena.benchmarks.results import Comparison


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add = parser.add_argument
    add(
        "recipe", nargs="?", metavar="RECIPE", help="a YAML file or a shipped recipe; default: auto"
    )
    add("--out", type=Path, required=True, metavar="DIR")
    for flag, placeholder, text in (
        ("--data", "[NAME=]PATH", "a dataset or a file of labels; repeat it to join label sets"),
        ("--checkpoint", "NAME=CKPT", "enter a finished model, or an exported one"),
        ("--results", "NAME=FILE", "enter any tool's results"),
    ):
        add(flag, action="append", default=[], metavar=placeholder, help=text)
    add_category(parser)
    add("--boxes", metavar="FILE", help="person boxes as COCO results, in place of a detector")
    add_flip_and_scales(parser)
    add("--protocol", metavar="P", help="as in evaluate; default: the truth's own")
    add_min_score(parser)
    add_detector_and_refiner(parser, arguments)
    add_comparison_options(parser)
    options, overrides = parse(parser, arguments)
    more = shared(options)
    more |= {"checkpoints": _named(options.checkpoint), "results": _named(options.results)}
    more |= {"boxes": options.boxes, "refiner": options.refiner, "min_score": options.min_score}
    more |= {"detector": detector_settings(options), "protocol": options.protocol}
    from posearena.commands.compare import compare

    data, more["category"] = label_sets(options.data), options.category
    with offering_to_go_on(parser, arguments, options.out):
        comparison = compare(options.recipe, options.out, data, overrides, **more)
    show(comparison, options.out)


def add_comparison_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", dest="seeds", type=int, nargs="+", action="extend", default=[], metavar="S",
        help="train each model once with each seed",
    )  # fmt: skip
    parser.add_argument(
        "--sweep", type=_swept, action="append", default=[], metavar="KEY=A,B",
        help="enter each value of a setting as a model; repeat it for a grid",
    )  # fmt: skip
    parser.add_argument("--board", type=Path, metavar="DIR", help="a leaderboard to post to")
    parser.add_argument(
        "--scaling", type=int, nargs="+", default=[], metavar="N",
        help="also measure throughput on these numbers of devices",
    )  # fmt: skip
    parser.add_argument(
        "--parallel", default="auto", metavar="HOW",
        help="with several devices: jobs (a model on each), ddp (each model on all) or auto",
    )  # fmt: skip
    add_training_options(parser, skip=["--seed"])


def shared(options: argparse.Namespace) -> dict[str, Any]:
    """What `add_comparison_options` declares, as arguments of `compare`."""
    names = "seeds", "board", "scaling", "wandb", "parallel"
    sweep: dict[str, list[Any]] = {}
    for key, values in options.sweep:
        sweep.setdefault(key, []).extend(values)
    return {name: getattr(options, name) for name in names} | {"sweep": sweep}


def _swept(text: str) -> tuple[str, list[Any]]:
    """The values are the items of a YAML list, so one may be `[1, 2]` or `"a, b"`."""
    key, _, items = (part.strip() for part in text.partition("="))
    if not (key and isinstance(values := yaml_value(f"[{items}]"), list) and values):
        raise argparse.ArgumentTypeError(f"{text!r} is not like data.input_size=256,512")
    return key, values


def _named(given: list[str]) -> dict[str, Path]:
    """Each NAME=PATH, where the name may hold `=` too. A bare path is named after itself."""
    paths = {}
    for item in given:
        name, _, path = ("", "", item) if Path(item).exists() else item.rpartition("=")
        own = Path(path).name if Path(path).is_dir() else Path(path).stem
        if (name := name or own) in paths:
            raise InputError(f"two entries are named {name!r}; give each as NAME=PATH")
        paths[name] = Path(path)
    return paths


def show(comparison: "Comparison", out: Path) -> None:
    from posearena.leaderboard.pages import Page
    from posearena.reporting import advice, published
    from posearena.reporting.scores import summary

    sections = [*advice.sections(comparison), *published.sections(comparison)]
    print(f"{summary(comparison)}\n\n{Page('', comparison.finding, sections)}")
    print(f"\nThe report is {out / 'report.html'}")
