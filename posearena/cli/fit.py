import argparse

import posearena
from posearena.cli.options import add_recipe_options, data_folders, parse


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add_recipe_options(parser)
    parser.add_argument("--model", metavar="NAME", help="which one, if the recipe has several")
    options, overrides = parse(parser, arguments)
    data = data_folders(options.data)
    posearena.fit(options.recipe, options.out, data, overrides, options.model, options.wandb)
