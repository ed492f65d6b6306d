"""One-to-one matching by log-odds, with how sure each match is."""

from typing import NamedTuple

import numpy as np


class Matches(NamedTuple):
    """For each of B columns:

    Attributes:
        rows: (B,) its row, or -1.
        margins: (B,) the log-odds that are lost by the best exchange that gives it another.
        rivals: (B,) that other row, or -1 if it is to have none.
    """

    rows: np.ndarray
    margins: np.ndarray
    rivals: np.ndarray


def assign(odds: np.ndarray, alike: int = 0) -> Matches:
    """The matches with the greatest sum of (A, B) `odds`. To stay unmatched is worth 0.

    The last `alike` rows stand for one and the same choice, so are no rivals of each other.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    count, columns = odds.shape[0], np.arange(odds.shape[1])
    gains = np.zeros((count + 1, len(columns) + 1))  # The last row and column stand for none.
    gains[:-1, :-1] = odds.clip(0)
    a, b = linear_sum_assignment(gains[:-1, :-1], maximize=True)
    a, b = a[gains[a, b] > 0], b[gains[a, b] > 0]
    rows, partners = np.full(len(columns), -1), np.full(count + 1, -1)
    rows[b], partners[a] = a, b
    offers = np.vstack([odds, np.zeros(len(columns))])
    held = gains[np.arange(count + 1), partners]
    losses = gains[rows, columns] + held[:, None] - offers - gains[rows][:, partners].T
    losses[rows, columns] = np.inf
    losses[count - alike : count, rows >= count - alike] = np.inf
    rivals = losses.argmin(axis=0)
    return Matches(rows, losses[rivals, columns], np.where(rivals < count, rivals, -1))


def rows_of(names: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(N,) where each of `names` is in (M,) distinct names, or -1."""
    rows = {name: row for row, name in enumerate(among.tolist())}
    return np.array([rows.get(name, -1) for name in names.tolist()], np.int64)
