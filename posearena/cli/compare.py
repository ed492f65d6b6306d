import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from posearena.cli.options import add_recipe_options, data_folders, parse

if TYPE_CHECKING:
    from posearena.benchmarks.results import Comparison


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add_recipe_options(parser)
    options, overrides = parse(parser, arguments)
    from posearena.benchmarks import compare

    show(compare(options.recipe, options.out, data_folders(options.data), overrides), options.out)


def show(comparison: "Comparison", out: Path) -> None:
    print(f"{'':20}{'AP':>6}{'ms/image':>10}")
    for model in comparison.models:
        print(f"{model.name:20}{model.metrics['ap']:6.1f}{model.latency_ms.total:10.1f}")
    print(f"\n{comparison.finding}\nThe report is {out / 'report.html'}")
