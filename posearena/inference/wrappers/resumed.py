"""Going on with a long video from where an interrupted run stopped."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from posearena.errors import InputError
from posearena.formats.journal import Journal
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Request
from posearena.inference.wrappers.base import Wrapper
from posearena.progress import say
from posearena.structures import Candidates, Poses


class Resumed(Wrapper):
    """For one stream of requests. It notes their detections, and takes earlier notes for them.

    It gives only the poses that reach the operating threshold.

    Whole turns are noted, so that the batches, and with them the results, are those of an
    uninterrupted run.
    """

    __slots__ = ("journal", "tracked")

    def __init__(self, inner: Estimator, journal: Journal, tracked: bool) -> None:
        super().__init__(inner)
        self.journal, self.tracked = journal, tracked

    def run(self, requests: Iterable[Request | InputError]) -> Iterator[Detection | InputError]:
        requests = iter(requests)
        noted = (each for turn in self.journal for each in turn)
        for count, (note, request) in enumerate(zip(noted, requests, strict=False)):
            if not count:
                say("An earlier run was interrupted. Its poses are kept, and this one goes on.")
            if note is None or isinstance(request, InputError):
                yield from map(self._kept, self.inner.run([request]))
            else:
                poses, candidates, boxes = note
                yield Detection(Poses(**poses), candidates and Candidates(**candidates), boxes)
        turn, size = list[Detection | None](), self.batching.turn
        for found in map(self._kept, self.inner.run(requests)):
            turn.append(None if isinstance(found, InputError) else found)
            # Until there is a result, there is nothing to go on from.
            if not len(turn) % size and (self.journal.has_records or any(turn)):
                self.journal.add(turn)
                turn.clear()
            yield found

    def _kept(self, found: Detection | InputError) -> Detection | InputError:
        if isinstance(found, InputError):
            return found
        poses = found.poses.above(self.operating_threshold)
        return found._replace(poses=poses) if self.tracked else Detection(poses)


@contextmanager
def resumable(
    estimator: Estimator, out: Path, work: Any, tracked: bool = False, rank: int = 0
) -> Iterator[Estimator]:
    """Its notes lie beside `out`, until the block succeeds.

    Args:
        work: All the settings and paths that its detections depend on.
        tracked: Its detections keep their candidates and boxes.
    """
    out = out.resolve()
    path = out.with_name(f".{out.name[:50]}-{zlib.crc32(os.fsencode(out.name)):08x}.{rank}.resume")
    journal = Journal(path, [work, str(estimator.runtime), estimator.batching.size])
    yield Resumed(estimator, journal, tracked)
    journal.remove()
