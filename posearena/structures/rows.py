"""A base for dataclasses whose arrays all have one row per item."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self, overload

import numpy as np


@dataclass(frozen=True, eq=False)
class Rows:
    """One index filters every field together, so that scores cannot drift from joints."""

    def __post_init__(self) -> None:
        if len({len(column) for column in vars(self).values() if column is not None}) > 1:
            lengths = {name: len(column) for name, column in self._columns().items()}
            raise ValueError(f"{type(self).__name__} fields differ in length: {lengths}")

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Self:
        return type(self)(**{name: column[rows] for name, column in self._columns().items()})

    def split(self, owners: np.ndarray, count: int) -> "Split[Self]":
        """The rows of each of `count` images, given each row's image in ascending (N,) `owners`."""
        return Split(self, owners, count)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more parts. An optional field survives if every non-empty part has it."""
        columns = [part._columns() for part in parts if len(part)] or [parts[0]._columns()]
        shared = [name for name in columns[0] if all(name in other for other in columns)]
        return cls(**{name: np.concatenate([part[name] for part in columns]) for name in shared})


class Split[R: Rows](Sequence[R]):
    """Each image's `rows`, cut out when asked for: scorers want all images at once again.

    Attributes:
        owners: (N,) each row's image, ascending.
    """

    def __init__(self, rows: R, owners: np.ndarray, count: int) -> None:
        self.rows, self.owners = rows, owners
        self._starts = owners.searchsorted(np.arange(count + 1)).tolist()

    @classmethod
    def of(cls, parts: Sequence[R], empty: R) -> "Split[R]":
        """One part for each image. `empty` gives the shapes where there are none."""
        if isinstance(parts, Split):
            return parts
        owners = np.arange(len(parts)).repeat([len(part) for part in parts])
        return cls(empty.concatenate(parts or [empty]), owners, len(parts))

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, image: int) -> R: ...
    @overload
    def __getitem__(self, image: slice) -> list[R]: ...
    def __getitem__(self, image: int | slice) -> R | list[R]:
        chosen = range(len(self))[image]
        if isinstance(chosen, range):
            return [self[row] for row in chosen]
        return self.rows[self._starts[chosen] : self._starts[chosen + 1]]


class JointRows(Rows):
    """Rows whose (N, K, 2) `joints` are NaN where absent."""

    joints: np.ndarray

    @property
    def present(self) -> np.ndarray:
        """(N, K) which joints have a position."""
        return ~np.isnan(self.joints[..., 0])


def distinct[T: Hashable](values: Iterable[T]) -> tuple[list[T], np.ndarray]:
    """The values in the order of their first mention, and (N,) each one's place among those."""
    places: dict[T, int] = {}
    inverse = np.fromiter((places.setdefault(value, len(places)) for value in values), np.int64)
    return list(places), inverse


def filled(count: int, most: int) -> int:
    """`count`, raised to one of a few sizes up to `most`: cuDNN plans anew for every batch size."""
    return min(1 << (count - 1).bit_length(), -(-count // 32) * 32, most)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These ranges end to end: which one each number is of, and the numbers."""
    owners = np.arange(len(starts)).repeat(lengths)
    return owners, np.arange(len(owners)) + (starts - lengths.cumsum() + lengths)[owners]
