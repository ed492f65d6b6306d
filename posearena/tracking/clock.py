"""Spans are set in seconds, and counted in a video's own frames."""

from dataclasses import dataclass
from typing import Self

USUAL_FPS = 30  # Assumed where none is given. The logistic models count time in frames of it.
# A time-lapse shows slow things and a high-speed camera fast ones, so these bound the rate.
SLOWEST, FASTEST = 5, 240


@dataclass(frozen=True)
class Clock:
    fps: float = USUAL_FPS

    @classmethod
    def of_video(cls, fps: float) -> Self:
        return cls(min(max(fps, SLOWEST), FASTEST))

    def frames(self, seconds: float) -> int:
        """The nearest whole number of frames, and at least one."""
        return max(round(seconds * self.fps), 1)
