"""The docs, and the Python in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
BLOCKS = {name: re.findall(r"```python\n(.*?)```", text, re.DOTALL) for name, text in PAGES.items()}


def run_page(page, **given):
    """Returns the names that it leaves."""
    for block in BLOCKS[page]:
        exec(block, given)
    return given
