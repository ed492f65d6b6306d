"""Generated scenes as a dataset, in the layout that each benchmark is published in."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from posearena.drawing.figures import FIGURE
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.files import scratch_in, write_json
from posearena.formats import (
    GENERATED_MARK,
    coco,
    mpii,
    mpii_single,
    pascal,
    posetrack,
    posetrack_cvpr17,
    skeletons,
    waf,
)
from posearena.formats.coco.categories import CROWDPOSE
from posearena.formats.images import write_image
from posearena.formats.jsonfiles import read_json
from posearena.metrics.comparison import same_owner
from posearena.progress import with_progress
from posearena.structures import COCO, Annotations, Images, People, Skeleton
from posearena.structures.boxes import box_areas

CLIP_FRAMES = 20
_MOST_CLIP_FRAMES = 10_000  # PoseTrack's image ids have four digits for the frame.


@dataclass(frozen=True)
class _Layout:
    """How a dataset is laid out. Names are templates of `split`, `scene`, `frame` and `number`.

    Attributes:
        labelled: The joints that the dataset labels, if they are fewer than its skeleton's.
        pictures: The folder that its annotations name the pictures from.
        picture: A picture's name there; `number` is the frame counted from 1.
        sequence: The name of a clip, in a video dataset.
    """

    skeleton: Skeleton
    write: Callable[[Path, Annotations, Annotations], None]
    pictures: str = "images"
    picture: str = "{split}_{scene:06}_{frame:04}.jpg"
    sequence: str = ""
    labelled: Skeleton | None = None


def _write_coco(
    file: str, change: Callable[[Annotations], Annotations], folder: Path, *splits: Annotations
) -> None:
    for split, truth in zip(("train", "val"), splits, strict=True):
        coco.write_annotations(folder / file.format(split), change(truth))


def _with_crowd_index(truth: Annotations) -> Annotations:
    """CrowdPose's index: the mean over people of others' joints in their box per own joint."""
    people = truth.people
    owner, other = same_owner(people.image, people.image)
    points, boxes = people.joints[other], people.boxes[owner, None]
    inside = ((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(axis=2)
    intruders = (inside & (people.visibility[other] > 0)).sum(axis=1) * (owner != other)
    ratios = np.bincount(owner, intruders, len(people)) / (people.visibility > 0).sum(axis=1)
    counts = np.bincount(people.image, minlength=len(truth))
    index = np.bincount(people.image, ratios, len(truth)) / counts.clip(1)
    return replace(truth, images=replace(truth.images, crowd_index=index.round(2)))


def _with_box_areas(truth: Annotations) -> Annotations:
    """OCHuman's `area` is that of the box."""
    return replace(truth, people=replace(truth.people, areas=box_areas(truth.people.boxes)))


_POSETRACK = _Layout(
    skeletons.POSETRACK18,
    posetrack.write_dataset,
    pictures="",
    picture="images/{split}/{scene:06}_bonn_{split}/{frame:06}.jpg",
    sequence="{scene:06}_bonn_{split}",
    labelled=skeletons.POSETRACK17,
)
_LAYOUTS = {
    "coco": _Layout(
        COCO, partial(_write_coco, "annotations/person_keypoints_{}.json", replace), "{split}"
    ),
    "crowdpose": _Layout(
        CROWDPOSE, partial(_write_coco, "json/crowdpose_{}.json", _with_crowd_index)
    ),
    "ochuman": _Layout(
        COCO, partial(_write_coco, "ochuman_coco_format_{}_range_0.00_1.00.json", _with_box_areas)
    ),
    "mpii": _Layout(skeletons.MPII, mpii.write_dataset),
    "mpii-single": _Layout(skeletons.MPII, mpii_single.write_dataset),
    "posetrack17": replace(_POSETRACK, skeleton=skeletons.POSETRACK17),
    "posetrack18": _POSETRACK,
    "posetrack21": _POSETRACK,
    "posetrack-cvpr17": _Layout(
        skeletons.MPII_SCORED,
        posetrack_cvpr17.write_dataset,
        pictures="",
        picture="videos/{scene:06}/{number:05}.jpg",
        sequence="{scene:06}",
    ),
    "pascal": _Layout(skeletons.PASCAL, pascal.write_dataset, "JPEGImages"),
    "waf": _Layout(waf.STICKMAN, waf.write_dataset),
}
FORMATS = tuple(_LAYOUTS)


def generate(out: Path, format: str = "coco", scenes: Scenes = Scenes()) -> None:
    """Write a training and a validation split, with their pictures, to a new or empty folder.

    A folder that already holds these very scenes is left as it is. A video format that is given
    single frames makes clips of `CLIP_FRAMES`, with about as many pictures in all.
    """
    if format not in _LAYOUTS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    layout = _LAYOUTS[format]
    if layout.sequence and scenes.frames == 1:
        train, val = (math.ceil(count / CLIP_FRAMES) for count in (scenes.train, scenes.val))
        scenes = replace(scenes, train=train, val=val, frames=CLIP_FRAMES)
    if scenes.frames > _MOST_CLIP_FRAMES:
        raise InputError(f"generated clips are limited to {_MOST_CLIP_FRAMES:,} frames")
    label = {"generated_by": "posearena", "format": format, "scenes": scenes}
    if _already_holds(out, label):
        return
    # An interrupted run must not leave half a dataset that looks whole.
    (scratch := scratch_in(out)).mkdir()
    try:
        layout.write(
            scratch, *(_draw(scratch, format, scenes, split) for split in ("train", "val"))
        )
        for entry in list(scratch.iterdir()):
            entry.rename(out / entry.name)
    finally:
        shutil.rmtree(scratch)
    write_json(out / GENERATED_MARK, label, indent=2)


def _already_holds(out: Path, label: object) -> bool:
    """False for a folder that is free to use. One that holds anything else is refused."""
    if not any(out.glob("[!.]*")):
        return False
    if not (out / GENERATED_MARK).is_file():
        raise InputError(f"{out}: is not empty; generate scenes into a new folder")
    if read_json(out / GENERATED_MARK) != msgspec.json.decode(msgspec.json.encode(label)):
        raise InputError(f"{out}: holds other generated scenes; delete it or name a new folder")
    return True


def _draw(folder: Path, format: str, scenes: Scenes, split: str) -> Annotations:
    """Write one split's pictures, and return its labels."""
    layout = _LAYOUTS[format]
    count, first = (scenes.train, 0) if split == "train" else (scenes.val, scenes.train)
    frames = (
        (first + scene, frame, drawn)
        for scene in range(count)
        for frame, drawn in enumerate(scenes.render(split, scene))
    )
    files: list[str] = []
    ids, sequences, people = [], [], [_nobody()]
    for scene, frame, (picture, labels) in with_progress(
        frames, f"Drawing the {split} scenes", count * scenes.frames
    ):
        names = {"split": split, "scene": scene, "frame": frame, "number": frame + 1}
        people.append(replace(labels, image=labels.image + len(files)))
        files.append(layout.picture.format(**names))
        sequences.append(layout.sequence.format(**names))
        # PoseTrack's ids spell out the source (2 is "bonn"), the sequence and the frame.
        stills_id, video_id = scene * scenes.frames + frame + 1, 2 * 10**10 + scene * 10**4 + frame
        ids.append(video_id if layout.sequence else stills_id)
        write_image(folder / layout.pictures.format(**names) / files[-1], picture)
    images = Images(
        np.array(ids, np.int64),
        np.array(files, str),
        np.tile(scenes.size, (len(files), 1)),
        np.array(sequences, str),
        labelled=np.ones(len(files), bool),
    )
    truth = Annotations(FIGURE, images, People.concatenate(people), format=format)
    truth = truth.converted(layout.labelled or layout.skeleton).converted(layout.skeleton)
    return replace(truth, people=truth.people[truth.people.posed])


def _nobody() -> People:
    """No people, but with every field, so that an empty split is written like any other."""
    return next(Scenes(size=(32, 32), people=(0, 0)).render("train", 0))[1]
