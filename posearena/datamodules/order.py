"""The order of training samples: one seeded stream, whatever the ranks, workers or restarts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from posearena.datamodules.crops import Draw


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


@dataclass(frozen=True)
class BatchOrder:
    """A batch sampler. Sample n of the stream depends on nothing but n and the seed.

    Attributes:
        subjects: How many there are to draw from. Each pass shuffles them anew.
        batch_size: Over all ranks together.
        batches_done: Asked at the start of each epoch, so a resumed run goes on where it was.
    """

    subjects: int
    batch_size: int
    seed: int
    batches_done: Callable[[], int] = int
    rank: int = 0
    ranks: int = 1

    def __len__(self) -> int:
        return -(-self.subjects // self.batch_size)

    def __iter__(self) -> Iterator[list[Draw]]:
        first = self.batches_done()
        for batch in range(first, first + len(self)):
            numbers = range(batch * self.batch_size, (batch + 1) * self.batch_size)
            yield [self._draw(number) for number in numbers[self.rank :: self.ranks]]

    def _draw(self, number: int) -> Draw:
        epoch, position = divmod(number, self.subjects)
        subject = _shuffled(self.subjects, self.seed, epoch)[position]
        return Draw(int(subject), (self.seed, epoch, position + 1))
