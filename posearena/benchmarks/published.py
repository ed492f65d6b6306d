"""The recipe's key `published`: figures that a paper gives, and that are not measured here."""

from dataclasses import dataclass

from posearena.errors import InputError


@dataclass(frozen=True)
class Published:
    """One table of a paper.

    Args:
        source: The paper, the table and its data.
        columns: As `evaluate` prints them.
        rows: The paper's figures, by the entry that stands for each row. That of a tracker is named
            as in `mspaf + multicut`.
    """

    source: str
    columns: list[str]
    rows: dict[str, list[float]]

    def __post_init__(self) -> None:
        for name, figures in self.rows.items():
            if len(figures) != len(self.columns):
                raise InputError(f"the row {name} needs {len(self.columns)} figures")
