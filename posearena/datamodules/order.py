"""The order of training samples: one seeded stream, whatever the ranks, workers or restarts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch.utils.data import DistributedSampler

from posearena.datamodules.crops import Draw

ROUND = 1000  # Mixture weights are met exactly within each round of about this many samples.
ECHO_SPAN = 1024  # Distinct crops between a crop's first use and its last, at most.
EASY_START = 0.25  # The share of the subjects that `easy_first` begins with.
EASY_UNTIL = 0.5  # The share of the budget after which it draws from all.


class Stream:
    """Sample n depends on nothing but n and the seed. Each source is shuffled anew for each pass.

    People of one image come in pairs, since decoding it is most of the work of a crop.

    Args:
        images: For each source, (S,) each subject's image.
        crowding: For each source, (S,) the number of people in that image.
        weights: Each source's share of the samples, in any unit.
        echoes: How often each crop comes (Choi et al. 2019).
    """

    def __init__(
        self,
        images: Sequence[np.ndarray],
        crowding: Sequence[np.ndarray],
        weights: Sequence[float],
        seed: int,
        echoes: int = 1,
    ) -> None:
        self.seed, self.echoes, self._images = seed, echoes, images
        self._passes: list[dict[int, np.ndarray]] = [{} for _ in weights]
        shuffled = np.random.default_rng(seed).permutation
        self._easiest_first = [
            np.lexsort((shuffled(own.max(initial=0) + 1)[own], counts))
            for own, counts in zip(images, crowding, strict=True)
        ]
        self._quotas = np.rint(ROUND * np.divide(weights, sum(weights))).clip(1).astype(int)
        # Each source's turns are spread evenly through the round, and so through each batch.
        turns = [
            (s, turn) for s, quota in enumerate(self._quotas.tolist()) for turn in range(quota)
        ]
        self._round = sorted(turns, key=lambda turn: (turn[1] + 0.5) / self._quotas[turn[0]])

    def draw(self, number: int, breadth: float = 1.0) -> Draw:
        """Sample `number`, from the `breadth` share of its source that is least crowded."""
        number, echo = divmod(number, self.echoes)
        # At first the distances grow with the stream, since there is nothing further back.
        number -= echo * min(number, ECHO_SPAN) // self.echoes
        rounds, slot = divmod(number, len(self._round))
        source, turn = self._round[slot]
        subjects = self._easiest_first[source]
        epoch, position = divmod(rounds * int(self._quotas[source]) + turn, len(subjects))
        if epoch not in (passes := self._passes[source]):
            if len(passes) > 2 * self.echoes:
                del passes[next(iter(passes))]
            rng = np.random.default_rng([self.seed, source, epoch, 1])
            passes[epoch] = _in_pairs(self._images[source][subjects], rng)
        subject = subjects[int(breadth * passes[epoch][position])]
        return Draw(source, int(subject), (self.seed, number + 1))


def _in_pairs(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order of (S,) subjects in which those of one image, now adjacent, stay in twos."""
    count, opens = len(images), np.diff(images, prepend=-1) != 0
    firsts = np.maximum.accumulate(np.arange(count) * opens)
    within_images = np.lexsort((rng.random(count), firsts))
    pairs = firsts + (np.arange(count) - firsts) // 2
    return within_images[rng.permutation(count)[pairs].argsort(kind="stable")]


def widening(spent: float) -> float:
    """The `breadth` of an easy-first stream when this share of the budget is spent."""
    return min(1, EASY_START + (1 - EASY_START) * spent / EASY_UNTIL)


@dataclass
class Batches(DistributedSampler[list[Draw]]):
    """Gives one rank its part of each batch of a stream. Lightning leaves such a sampler in place.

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
        slots = np.array_split(np.arange(self.batch_size), self.ranks)[self.rank].tolist()
        for batch in range(first, first + self.length):
            start, breadth = batch * self.batch_size, self.breadth(batch)
            yield [self.stream.draw(start + slot, breadth) for slot in slots]
