"""The order of training samples: one seeded stream, whatever the ranks, workers or restarts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from posearena.datamodules.crops import Draw

ROUND = 1000  # Mixture weights are met exactly within each round of about this many samples.
EASY_START = 0.25  # The share of the subjects that `easy_first` begins with.
EASY_UNTIL = 0.5  # The share of the budget after which it draws from all.


class Stream:
    """Sample n depends on nothing but n and the seed. Each source is shuffled anew for each pass.

    Args:
        crowding: For each source, (S,) the number of people in each subject's image.
        weights: Each source's share of the samples, in any unit.
    """

    def __init__(self, crowding: Sequence[np.ndarray], weights: Sequence[float], seed: int) -> None:
        self.seed = seed
        self._passes: list[tuple[int, np.ndarray]] = [(-1, np.zeros(0))] * len(weights)
        jitter = np.random.default_rng(seed).random
        self._easiest_first = [np.argsort(counts + jitter(len(counts))) for counts in crowding]
        self._quotas = np.rint(ROUND * np.divide(weights, sum(weights))).clip(1).astype(int)
        # Each source's turns are spread evenly through the round, and so through each batch.
        turns = [
            (s, turn) for s, quota in enumerate(self._quotas.tolist()) for turn in range(quota)
        ]
        self._round = sorted(turns, key=lambda turn: (turn[1] + 0.5) / self._quotas[turn[0]])

    def draw(self, number: int, breadth: float = 1.0) -> Draw:
        """Sample `number`, from the `breadth` share of its source that is least crowded."""
        rounds, slot = divmod(number, len(self._round))
        source, turn = self._round[slot]
        subjects = self._easiest_first[source]
        epoch, position = divmod(rounds * int(self._quotas[source]) + turn, len(subjects))
        if self._passes[source][0] != epoch:
            rng = np.random.default_rng([self.seed, source, epoch, 1])
            self._passes[source] = epoch, rng.permutation(len(subjects))
        subject = subjects[int(breadth * self._passes[source][1][position])]
        return Draw(source, int(subject), (self.seed, number + 1))


def widening(spent: float) -> float:
    """The `breadth` of an easy-first stream when this share of the budget is spent."""
    return min(1, EASY_START + (1 - EASY_START) * spent / EASY_UNTIL)


@dataclass(frozen=True)
class Batches:
    """A batch sampler that gives one rank its part of each batch of a stream.

    Attributes:
        batch_size: Over all ranks together.
        length: Batches in one of Lightning's epochs.
        done: Asked at the start of each epoch, so that a resumed run goes on where it was.
        breadth: Of the stream, at a batch.
    """

    stream: Stream
    batch_size: int
    length: int
    done: Callable[[], int] = int
    breadth: Callable[[int], float] = lambda _: 1.0
    rank: int = 0
    ranks: int = 1

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[list[Draw]]:
        first = self.done()
        for batch in range(first, first + self.length):
            numbers = range(batch * self.batch_size, (batch + 1) * self.batch_size)
            breadth = self.breadth(batch)
            yield [self.stream.draw(number, breadth) for number in numbers[self.rank :: self.ranks]]
