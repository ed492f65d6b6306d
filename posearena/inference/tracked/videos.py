"""One video's frames through an estimator and a tracker."""

from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice, repeat
from pathlib import Path

from posearena.drawing.tracks import TrackArtist
from posearena.errors import InputError
from posearena.formats.drawings import drawn_video
from posearena.formats.footage import Footage, Image, Placed
from posearena.formats.origins import Place
from posearena.formats.pose_output import PoseOutput
from posearena.inference.estimator import Estimator
from posearena.inference.tracked.detections import Boxed, detected
from posearena.prefetch import prefetched
from posearena.progress import say, with_progress
from posearena.structures import Poses
from posearena.tracking import Frame, Tracker
from posearena.tracking.moments import Moment, by_doubt
from posearena.wording import clock


class TrackedVideo(Iterator[Poses]):
    """Each frame's tracked poses in turn. An online tracker's come before the next frame is read.

    Attributes:
        place: The frame that the latest poses are of, or None if it was lost.
        seconds: The time of each frame that has been read.
        lost: A line for each stretch that could not be read.
    """

    def __init__(
        self, estimator: Estimator, footage: Footage, tracker: Tracker, shows_progress: bool = False
    ) -> None:
        self.skeleton, self.footage, self.online = estimator.skeleton, footage, tracker.online
        self.place: Place | None = None
        self.lost: list[str] = []
        self._waiting: deque[Place | None] = deque()
        self.seconds = array("d")
        self._newest: Image
        self._tracks = tracker(
            self._frames(estimator, shows_progress), estimator.skeleton, footage.fps
        )

    def __next__(self) -> Poses:
        poses = next(self._tracks)
        self.place = self._waiting.popleft()
        return poses

    @property
    def doubts(self) -> list[Moment]:
        """The moments to check, the most doubtful first. Whole once the last frame is out."""
        name, doubts = self.footage.name, self._tracks.doubts
        return by_doubt(Moment.of(d, name, d.frame, self.seconds[d.frame]) for d in doubts)

    def images(self) -> Iterator[Image]:
        """The picture of each frame, to be taken after its poses."""
        if self.online:
            return (self._newest for _ in repeat(None))
        # Decoding again is cheaper than holding every picture until its tracks are final.
        return (image for _, image in self.footage.frames([]))

    def _frames(self, estimator: Estimator, shows_progress: bool) -> Iterator[Frame]:
        placed = self.footage.frames(self.lost)
        if not self.online:
            placed = prefetched(placed, estimator.batching.read_ahead)
        if shows_progress:  # Of the frames that go in, since all may come out at the end.
            placed = with_progress(placed, f"Tracking {self.footage.name}", self.footage.count)
        return detected(estimator, self._boxed(placed), self.online, shares_boxes=True)

    def _boxed(self, placed: Iterable[Placed]) -> Iterator[Boxed]:
        boxes, fps = self.footage.boxes, self.footage.fps
        for number, (place, image) in enumerate(placed):
            if boxes and place and not number:
                boxes.require_within(place.size)
            known = place.seconds if place else None
            self.seconds.append(number / fps if known is None else known)
            self._waiting.append(place)
            self._newest = image
            yield image, boxes[number] if boxes else None
        if boxes:
            boxes.remark_on_length(len(self.seconds))


def write_tracks(video: TrackedVideo, output: PoseOutput, draw: Path | None) -> None:
    """A live source may have no end, so there Ctrl-C stands for one."""
    first = output.format.counts_from
    artist, images = TrackArtist(video.skeleton, first), video.images() if draw else iter(())
    # An earlier output stays, unless there is a first frame to replace it with.
    tracked = chain(list(islice(video, 1)), video)
    found = 0
    with ExitStack() as stack:
        drawn = stack.enter_context(drawn_video(draw, video.footage.fps)) if draw else None
        write = stack.enter_context(output.writer())
        if video.footage.is_live:
            stack.enter_context(suppress(KeyboardInterrupt))
        for poses in tracked:
            found += len(poses)
            if place := video.place:
                write(place, poses)
            if drawn and not isinstance(image := next(images), InputError) and place:
                caption = f"{clock(video.seconds[place.number])}  frame {place.number + first}"
                drawn.write(artist(image, poses, caption))
    if not found:
        say(f"Nobody was tracked in {video.footage.name}. A lower --min-score keeps fainter poses")
