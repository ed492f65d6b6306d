"""A tracker's doubts as a person looks them up: by video and time, numbered as in the output."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from posearena.tracking.doubts import Doubt, Reason
from posearena.wording import clock

_WORDS = {
    "crossing": "may have changed places with {}|may have changed bodies",
    "rejoined": "is found again, but may be {}|is found again, but may be another",
    "new": "begins, but may be {}|begins, but may have been seen before",
}


class Moment(NamedTuple):
    """A `Doubt` of one video. Frames and tracks count from 1 if the output's format does."""

    video: str
    frame: int
    seconds: float
    track_ids: tuple[int, ...]
    doubt: float
    reason: Reason

    @classmethod
    def of(cls, doubt: Doubt, video: str, frame: int, seconds: float) -> Self:
        return cls(video, frame, seconds, doubt.track_ids, doubt.doubt, doubt.reason)

    def __str__(self) -> str:
        own, *others = self.track_ids
        words = _WORDS[self.reason].split("|")[not others].format(" or ".join(map(str, others)))
        return f"{clock(self.seconds)}, frame {self.frame}: track {own} {words} ({self.doubt:.0%})"


def by_doubt(moments: Iterable[Moment], first: int = 0) -> list[Moment]:
    """The most doubtful first, with frames and tracks counted from `first`."""
    return [
        m._replace(frame=m.frame + first, track_ids=tuple(int(id) + first for id in m.track_ids))
        for m in sorted(moments, key=lambda moment: -moment.doubt)
    ]
