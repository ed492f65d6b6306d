"""`posearena recipe [NAME]`."""

import argparse

from posearena.errors import InputError
from posearena.recipes.shipped import shipped_recipes, summary


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="without one, list them all")
    parser.epilog = "To edit one: posearena recipe gpn-small > mine.yaml"
    name, recipes = parser.parse_args(arguments).name, shipped_recipes()
    if name is None:
        width = max(map(len, recipes))
        print("\n".join(f"{each:{width}}  {summary(path)}" for each, path in recipes.items()))
    elif path := recipes.get(name.removesuffix(".yaml")):
        print(path.read_text("utf-8"), end="")
    else:
        raise InputError(f"{name} is not one of the recipes {', '.join(recipes)}")
