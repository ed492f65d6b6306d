import argparse

import posearena
from posearena.cli.inference import add_testing, testing_options
from posearena.progress import say


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model.ckpt, or the folder that holds it")
    add("--out", required=True, metavar="FILE", help="its name ends in .onnx")
    add("--int8", action="store_true", help="quantise it, to run faster on a CPU; needs --data")
    add("--data", metavar="DIR", help="labels whose training split calibrates and scores --int8")
    add("--category", metavar="NAME", help="the kind of body, if those labels have several")
    text = "the points of AP that --int8 may cost (default: 1)"
    add("--max-loss", type=float, default=argparse.SUPPRESS, metavar="AP", help=text)
    add_testing(parser, arguments)
    options = parser.parse_args(arguments)
    own = {k: v for k, v in vars(options).items() if k in ("int8", "data", "category", "max_loss")}
    posearena.export(options.model, options.out, **own, **testing_options(options))
    say(f"{options.out} is written" + ("" if options.int8 else ", and agrees with the checkpoint"))
