import argparse

import posearena
from posearena.cli.going_on import offering_to_go_on
from posearena.cli.options import add_recipe_options, label_sets, parse


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add_recipe_options(parser)
    parser.add_argument("--model", metavar="NAME", help="which one, if the recipe has several")
    parser.add_argument(
        "--no-score", dest="score", action="store_false", help="do not score the validation split"
    )
    options, overrides = parse(parser, arguments)
    given = label_sets(options.data), overrides, options.model, options.wandb
    with offering_to_go_on(parser, arguments, options.out):
        posearena.fit(
            options.recipe, options.out, *given, category=options.category, score=options.score
        )
