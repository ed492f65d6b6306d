"""MOTChallenge's text files, which have a line for each box and no joints."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from posearena.errors import InputError
from posearena.files import streamed
from posearena.formats.base import Format
from posearena.formats.mot.truth import is_truth
from posearena.formats.origins import Origin, Place, WritePoses
from posearena.formats.probe import Probe
from posearena.outputs import Kind, Output, opens_with
from posearena.structures import Poses

_LINE = "{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.5f},-1,-1,-1\n"
TRACKS = Kind(
    "MOTChallenge tracks",
    (".txt",),
    opens_with(rb"\d+,\d+,(-?\d+\.\d\d,){4}\d\.\d{5},-1,-1,-1\n"),
)


class MotChallenge(Format):
    name = "mot"
    pose_suffixes = (".txt",)
    streams = wants_hidden = True
    counts_from = 1

    def remark_on(self, probe: Probe) -> str | None:
        if is_truth(probe.path):
            return "holds MOTChallenge boxes and no joints, so only `track` and `evaluate` take it"
        if is_truth(probe.path / "train"):
            return f"holds MOTChallenge's splits; give one, such as {probe.path / 'train'}"
        return None

    def pose_files(self, path: Path, origin: Origin) -> list[Output]:
        if not origin.tracked:
            raise InputError(
                f"{path}: a .txt holds MOTChallenge's tracks, which have no joints. For poses, its "
                "name must end in .json, .csv, .slp or .h5"
            )
        return [(path, TRACKS)]

    @contextmanager
    def pose_writer(self, path: Path, origin: Origin) -> Iterator[WritePoses]:
        """A pose that has no box gets the extent of its joints."""
        with streamed(path, origin.online) as target, target.open("wb") as file:
            sequences = set()

            def write(place: Place, poses: Poses) -> None:
                sequences.add(place.sequence)
                if len(sequences) > 1:
                    raise InputError(
                        f"{path} holds one video's tracks, and the labels have several"
                    )
                if len(poses) and poses.track_ids is not None:
                    frame = 1 + (place.number if place.frame is None else place.frame)
                    rows = zip(poses.track_ids + 1, poses.scored_boxes, strict=True)
                    for id, (x0, y0, x1, y1, score) in rows:
                        box = x0 + 1, y0 + 1, x1 - x0, y1 - y0
                        file.write(_LINE.format(frame, id, *box, score).encode())
                    file.flush()

            yield write
