"""The recipes that come with posearena. Finding one imports no torch."""

import re
from importlib.resources import files
from itertools import takewhile
from pathlib import Path

AUTO = "auto"  # The name that asks for settings to be chosen from the labels.
SHIPPED = Path(str(files("posearena") / "configs"))


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}


def summary(recipe: Path) -> str:
    """The first sentence of its opening comment."""
    comment = takewhile(lambda line: line.startswith("#"), recipe.read_text("utf-8").splitlines())
    text = " ".join(line.lstrip("# ") for line in comment)
    return re.split(r"(?<!et al)\.(?: |$)", text)[0]
