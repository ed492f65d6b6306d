import argparse
from pathlib import Path

from posearena.cli.compare import add_comparison_options, shared, show
from posearena.cli.going_on import offering_to_go_on
from posearena.cli.options import parse


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR")
    add_comparison_options(parser)
    options, overrides = parse(parser, arguments)
    from posearena.commands.compare import demo

    with offering_to_go_on(parser, arguments, options.out):
        show(demo(options.out, overrides, **shared(options)), options.out)
