"""A base for dataclasses whose arrays all have one row per item."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Rows:
    """One index filters every field together, so that scores cannot drift from joints."""

    def __post_init__(self) -> None:
        lengths = {name: len(column) for name, column in self._columns().items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"{type(self).__name__} fields differ in length: {lengths}")

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Self:
        return type(self)(**{name: column[rows] for name, column in self._columns().items()})

    def split(self, owners: np.ndarray, count: int) -> list[Self]:
        """The rows of each of `count` images, given each row's image in ascending (N,) `owners`."""
        starts = owners.searchsorted(np.arange(count + 1)).tolist()
        return [self[start:stop] for start, stop in pairwise(starts)]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more parts. An optional field survives if every non-empty part has it."""
        columns = [part._columns() for part in parts if len(part)] or [parts[0]._columns()]
        shared = [name for name in columns[0] if all(name in other for other in columns)]
        return cls(**{name: np.concatenate([part[name] for part in columns]) for name in shared})


class JointRows(Rows):
    """Rows whose (N, K, 2) `joints` are NaN where absent."""

    joints: np.ndarray

    @property
    def present(self) -> np.ndarray:
        """(N, K) which joints have a position."""
        return ~np.isnan(self.joints[..., 0])
