"""The section that sets a paper's own tables beside what was measured here."""

from posearena.benchmarks.published import Published
from posearena.benchmarks.results import Comparison, with_tracker
from posearena.leaderboard.pages import Block, Section, Table, figure

CAVEAT = (
    "The paper's figures are its authors'. Ours are by the same benchmark's kit, and compare with "
    "them only after the same training on the same data."
)


def sections(comparison: Comparison) -> list[Section]:
    """None, unless the recipe has such tables."""
    models = comparison.models
    ours = {model.name: model.table for model in models}
    ours |= {with_tracker(m.name, k): each.table for m in models for k, each in m.tracking.items()}
    blocks: list[Block] = [CAVEAT]
    for published in comparison.published:
        blocks += [published.source, _table(published, ours)]
    return [Section("Beside the paper", blocks)] if comparison.published else []


def _table(published: Published, ours: dict[str, dict[str, float]]) -> Table:
    rows = []
    for name, theirs in published.rows.items():
        own = map(ours.get(name, {}).get, published.columns)
        rows += [[name, "the paper", *map(figure, theirs)], [name, "here", *map(figure, own)]]
    return Table(["Entry", "From", *published.columns], rows, text_columns=2)
