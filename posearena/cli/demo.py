import argparse
from pathlib import Path

from posearena.cli.compare import show
from posearena.cli.options import add_training_options, parse


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR")
    add_training_options(parser)
    options, overrides = parse(parser, arguments)
    from posearena.benchmarks import demo

    show(demo(options.out, overrides), options.out)
