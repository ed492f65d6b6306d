"""PoseTrack 2017, 2018 and 21: a folder with one file for each sequence.

Truth and results may be in different years' layouts. Files of poses without track ids or head
boxes read as annotations too, which is how a tracker learns their frames.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.annolist import Frame
from posearena.formats.base import Format, Layout
from posearena.formats.clips import Clip, have_ids, sequence_rows
from posearena.formats.posetrack import posetrack17, posetrack18
from posearena.formats.posetrack.recognition import holds_sequences, is_sequence
from posearena.formats.probe import Probe
from posearena.formats.records import Records, find_root, first_file
from posearena.formats.skeletons import POSETRACK17, POSETRACK18
from posearena.outputs import Kind, Output, require_folder
from posearena.structures import Annotations, Images, Polygons, Poses
from posearena.wording import counted

# Where the releases keep a split's files.
_SPLIT_FOLDERS = ("annotations", "posetrack_data", "posetrack_data/annotations")
_RESULTS_OPENING = re.compile(
    rb'\{("tracked":false,)?("images":\[\{"id":[^,]+,"frame_id"|"annolist":\[\{"image")'
)
_RESULT = re.compile(
    rb'"id":1,"image_id":[^,]+,"category_id":1,"track_id":\d+,'
    rb'"keypoints":\[[^]]*\],"scores":\[[^]]+\],"score":'
    rb'|"annopoints":\[\{"point":\[(\{"id":[^}]*"score":[^}]*\},?)*\]\}\],"score":'
)


class _Document(msgspec.Struct):
    annolist: list[Frame] | None = None
    images: list[posetrack18.Image] | None = None
    annotations: list[posetrack18.Annotation] = []
    categories: list[posetrack18.Category] = []
    tracked: bool = True  # False where `write_results` had to make the ids up.


def sequence_files(folder: Path) -> list[Path]:
    """Its JSON files or, failing those, its MATLAB files. Hidden files are not sequences."""
    return sorted(folder.glob("[!.]*.json")) or sorted(folder.glob("[!.]*.mat"))


def _read_clip(file: Probe) -> Clip:
    path = file.path
    if file.suffix == ".mat":
        return posetrack17.parse(file.mat.read("annolist", list[Frame]), path)
    document = file.json(_Document)
    if document.annolist is not None:
        clip = posetrack17.parse(document.annolist, path)
    elif document.images is not None:
        clip = posetrack18.parse(document.images, document.annotations, document.categories, path)
    else:
        raise InputError(f"{path}: is not a PoseTrack file; it has no 'images' or 'annolist'")
    if not document.tracked:
        clip.records.track_ids[:] = np.nan
    return clip


def _sequence_names(frames: np.ndarray, file: Path) -> np.ndarray:
    """A sequence is named after its file or, where one file holds several, its frames' folder."""
    folders = [frame.rpartition("/")[0].rpartition("/")[2] for frame in frames.tolist()]
    return np.array(folders if len(set(folders)) > 1 else [file.stem] * len(frames), str)


def _flat(polygons: list[tuple[int, np.ndarray]]) -> Polygons:
    with_area = sorted((item for item in polygons if len(item[1]) > 2), key=lambda item: item[0])
    if not with_area:
        return Polygons()
    rows, outlines = zip(*with_area, strict=True)
    return Polygons(np.array(rows), np.cumsum([0, *map(len, outlines)]), np.concatenate(outlines))


def _read_rows(path: Path, truth: Annotations, span: range) -> Records:
    """One file's people. Frames pair by id, or by position where a side has no ids."""
    clip = _read_clip(Probe(path))
    if not set(clip.skeleton.joints) & set(truth.skeleton.joints):
        raise InputError(f"{path}: none of its keypoint names is one of the truth's")
    by_id = dict(
        zip(map(str, truth.images.ids[span.start : span.stop].tolist()), span, strict=True)
    )
    if "posetrack17" in (clip.format, truth.format) or len(by_id) < len(span):
        if len(clip.frames) != len(span):
            raise InputError(
                f"{path}: has {counted(len(clip.frames), 'frame')}, but the truth has {len(span)}"
            )
        rows = np.array(span, np.int64)
    else:
        try:
            rows = np.array([by_id[str(id)] for id in clip.frames.ids.tolist()], np.int64)
        except KeyError as unknown:
            raise InputError(f"{path}: image {unknown.args[0]} is not in the truth") from None
    records = clip.records.converted(clip.skeleton, truth.skeleton)
    return replace(records, image=rows[records.image])


def _files(path: Path, truth: Annotations) -> dict[Path, range]:
    """Each file to write, and the rows that it holds."""
    if path.suffix.lower() == ".json":
        return {path: range(len(truth))}
    require_folder(path, "unless they are one .json file, PoseTrack results")
    return {path / f"{name}.json": rows for name, rows in sequence_rows(truth).items()}


def _is_results(tracked: bool, path: Path) -> bool:
    """Whether it is laid out as `write_results` does it, down to its first person's score."""
    content = path.read_bytes()
    if not _RESULTS_OPENING.match(content):
        return False
    if not (first := re.search(rb'"annotations":\[\{|"annorect":\[\{', content)):
        return True
    has_tracks = not content.startswith(b'{"tracked":false')
    return has_tracks == tracked and bool(_RESULT.match(content, first.end()))


def results_kind(tracked: bool) -> Kind:
    name = f"PoseTrack results {'with' if tracked else 'without'} tracks"
    return Kind(name, (".json",), partial(_is_results, tracked))


def _write(path: Path, truth: Annotations, poses: Sequence[Poses] | None) -> None:
    layout = posetrack17 if truth.format == "posetrack17" else posetrack18
    untracked = poses is not None and not have_ids(poses)
    for file, rows in _files(path, truth).items():
        content = layout.document(truth, rows, poses)
        write_json(file, {"tracked": False} | content if untracked else content)


def _write_dataset(folder: Path, train: Annotations, val: Annotations) -> None:
    place = "posetrack_data" if train.format == "posetrack21" else "annotations"
    _write(folder / place / "train", train, None)
    _write(folder / place / "val", val, None)


_LAYOUT = Layout(
    "posetrack18",
    POSETRACK18,
    _write_dataset,
    pictures="",
    picture="images/{split}/{scene:06}_bonn_{split}/{frame:06}.jpg",
    image_id="2{scene:06}{frame:04}",  # The first digit is the source, here "bonn".
    sequence="{scene:06}_bonn_{split}",
    labelled=POSETRACK17,
)


class PoseTrack(Format):
    name = "posetrack18"
    editions = ("posetrack17", "posetrack21")
    suffixes = (".json", ".mat")
    takes_labels_as_results = False
    results_name = "results"
    layouts = (
        replace(_LAYOUT, name="posetrack17", skeleton=POSETRACK17),
        _LAYOUT,
        replace(_LAYOUT, name="posetrack21"),
    )

    def recognises(self, probe: Probe) -> bool:
        if not (path := probe.path).is_dir():
            return bool(is_sequence(probe))
        # Results for a whole dataset may have been saved at its top.
        if any(sequence_files(path / place / "val") for place in _SPLIT_FOLDERS):
            return False
        return holds_sequences(probe, sequence_files(path))

    def read_labels(self, probe: Probe) -> Annotations:
        """One file, or a folder of them."""
        path = probe.path
        files = sequence_files(path) if path.is_dir() else [path]
        clips = [_read_clip(probe if file == path else Probe(file)) for file in files]
        format, skeleton = clips[0].format, clips[0].skeleton
        frames, people, polygons, start = [], [], [], 0
        for file, clip in zip(files, clips, strict=True):
            sequences = _sequence_names(clip.frames.files, file)
            _, first_frames, sequence = np.unique(sequences, return_index=True, return_inverse=True)
            order = np.argsort(first_frames[sequence], kind="stable")
            rows = start + np.argsort(order)
            assert clip.frames.labelled is not None
            clip.frames.labelled[clip.records.image] = True
            ids = rows if clip.format == "posetrack17" else clip.frames.ids
            frames.append(replace(clip.frames, ids=ids, sequences=sequences)[order])
            records = clip.records.converted(clip.skeleton, skeleton)
            people.append(replace(records, image=rows[records.image]))
            polygons += [(rows[row], vertices) for row, vertices in clip.polygons]
            start += len(clip.frames)
        images = Images.concatenate(frames)
        truth = Records.concatenate(people).as_truth(
            skeleton,
            images,
            format,
            protocol="posetrack21" if format == "posetrack21" else "posetrack",
            root=find_root(path, images.files),
            ignore_regions=_flat(polygons),
        )
        if sum(map(len, sequence_rows(truth).values())) < len(truth):
            raise InputError(
                f"{path}: two of its files hold the same sequence; name just one of them"
            )
        return replace(truth, inputs=tuple(files))

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        places = (folder.path / place / split for place in _SPLIT_FOLDERS)
        merged = first_file(folder.path, f"annotations/posetrack18_{split}.json")  # mmpose's.
        path = next(filter(sequence_files, places), merged)
        return self.read_labels(Probe(path)) if path else None

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        """A folder with a file named after each sequence, or one file for all frames."""
        if path.is_dir():
            files = {file.stem: file for file in sequence_files(path)}
            spans = sequence_rows(truth)
            if missing := [name for name in spans if name not in files]:
                raise InputError(
                    f"{path}: has no {missing[0]}.json; each sequence needs a file of its name, "
                    f"and {len(missing)} of {len(spans)} have none"
                )
            parts = [_read_rows(files[name], truth, rows) for name, rows in spans.items()]
        else:
            parts = [_read_rows(path, truth, range(len(truth)))]
        return Records.concatenate(parts).as_results(len(truth)) if parts else []

    def write_results(self, path: Path, truth: Annotations, poses: Sequence[Poses]) -> None:
        """A folder with a file for each sequence or, if `path` ends in `.json`, one for all."""
        _write(path, truth, poses)

    def result_files(self, path: Path, truth: Annotations, tracked: bool) -> list[Output]:
        return [(file, results_kind(tracked)) for file in _files(path, truth)]
