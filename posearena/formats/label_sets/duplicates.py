"""The pictures that several tables share. Tools copy, rename and embed them, so pixels decide."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from posearena.formats.listed import listed_size, read_listed_image
from posearena.prefetch import loaded
from posearena.progress import with_progress
from posearena.structures import Annotations

_READ_AHEAD = 32


def repeated_later(tables: Sequence[Annotations]) -> list[np.ndarray]:
    """For each table, (I,) the place of the last later one that labels the same picture, or -1."""
    sizes = [
        {row: tuple(listed_size(table, row).tolist()) for row in table.labelled_images.tolist()}
        for table in tables
    ]
    tables_with = Counter(size for own in sizes for size in set(own.values()))
    # A picture of a size that no other table has need not be decoded.
    suspects = [
        (place, row)
        for place, own in enumerate(sizes)
        for row, size in own.items()
        if tables_with[size] > 1
    ]
    hashed = loaded(partial(_pixel_hash, tables), suspects, _READ_AHEAD)
    hashes = list(with_progress(hashed, "Comparing the label sets' pictures", len(suspects)))
    last = {key: place for key, (place, _) in zip(hashes, suspects, strict=True)}
    later = [np.full(len(table), -1) for table in tables]
    for key, (place, row) in zip(hashes, suspects, strict=True):
        if last[key] > place:
            later[place][row] = last[key]
    return later


def _pixel_hash(tables: Sequence[Annotations], picture: tuple[int, int]) -> bytes:
    pixels = read_listed_image(tables[picture[0]], picture[1])
    return hashlib.sha256(np.ascontiguousarray(pixels).data).digest()
