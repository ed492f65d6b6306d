"""OpenPose's `--write_json`: a folder with a file of people for each picture or frame."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from posearena.formats.base import Format
from posearena.formats.openpose import reading, writing
from posearena.formats.origins import Origin, WritePoses
from posearena.formats.probe import Probe
from posearena.formats.results.per_picture import any_file
from posearena.outputs import Output
from posearena.structures import Annotations, Poses

_PEOPLE = re.compile(r'"people"\s*:\s*\[\s*(\]|\{[^{}]*"pose_keypoints)')


class OpenPose(Format):
    name = "openpose"

    def holds_results(self, probe: Probe) -> bool:
        return any_file(probe, lambda file: file.opening == "{" and _PEOPLE.search(file.start))

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        return reading.read_results(path, truth)

    def pose_files(self, path: Path, origin: Origin) -> list[Output]:
        return writing.earlier_files(path)

    @contextmanager
    def pose_writer(self, path: Path, origin: Origin) -> Iterator[WritePoses]:
        with writing.frame_writer(path, origin) as write:
            yield write
