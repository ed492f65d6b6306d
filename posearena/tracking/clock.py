"""Spans are set in seconds, and counted in a video's own frames."""

from dataclasses import dataclass

USUAL_FPS = 30  # Assumed where none is given. The logistic models count time in frames of it.


@dataclass(frozen=True)
class Clock:
    fps: float = USUAL_FPS

    def frames(self, seconds: float) -> int:
        """The nearest whole number of frames, and at least one."""
        return max(round(seconds * self.fps), 1)
