import argparse

import posearena
from posearena.cli.inference import add_testing, testing_options
from posearena.progress import say


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.ckpt, or the folder that holds it")
    parser.add_argument("--out", required=True, metavar="FILE", help="its name ends in .onnx")
    add_testing(parser, arguments)
    options = parser.parse_args(arguments)
    posearena.export(options.model, options.out, **testing_options(options))
    say(f"{options.out} is written, and agrees with the checkpoint")
