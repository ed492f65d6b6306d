"""Generated scenes as a dataset, in the layout that each benchmark is published in."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from posearena import formats
from posearena.drawing.figures import FIGURE
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.files import scratch_in, write_json
from posearena.formats import GENERATED_MARK
from posearena.formats.images import write_image
from posearena.formats.jsonfiles import read_json
from posearena.progress import with_progress
from posearena.structures import Annotations, Images, People

CLIP_FRAMES = 20
_MOST_CLIP_FRAMES = 10_000  # Names and ids have four digits for the frame.

_LAYOUTS = {layout.name: layout for format in formats.FORMATS for layout in format.layouts}
FORMATS = tuple(sorted(_LAYOUTS))


def generate(out: Path, format: str = "coco", scenes: Scenes = Scenes()) -> None:
    """Write a training and a validation split, with their pictures, to a new or empty folder.

    A folder that already holds these very scenes is left as it is. A video format that is given
    single frames makes clips of `CLIP_FRAMES`, with about as many pictures in all.
    """
    if not (layout := _LAYOUTS.get(format)):
        raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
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
        names["count"] = scene * scenes.frames + frame + 1
        people.append(replace(labels, image=labels.image + len(files)))
        files.append(layout.picture.format(**names))
        sequences.append(layout.sequence.format(**names))
        ids.append(int(layout.image_id.format(**names)))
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
