"""The docs, and the Python in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {
    path.parent.name if path.match("docs/*/README.md") else path.stem: path.read_text()
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("docs/*/README.md")]
}
PAGES |= {f"formats-{path.stem}": path.read_text() for path in ROOT.glob("docs/formats/[a-z]*.md")}
BLOCKS = {name: re.findall(r"```python\n(.*?)```", text, re.DOTALL) for name, text in PAGES.items()}


def run_page(page, **given):
    """Returns the names that it leaves."""
    for block in BLOCKS[page]:
        exec(block, given)
    return given
