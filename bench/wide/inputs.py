"""Inputs of all sizes, made from the samples when a case first asks for them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path

import cv2
import numpy as np

import posearena
from bench.simulated import write_crowds, write_guesses
from posearena.drawing.scenes import Scenes
from posearena.files import write_json
from posearena.formats.images import read_image, write_image
from posearena.formats.origins import Origin, Place
from posearena.formats.pose_output import PoseOutput, pose_format
from posearena.formats.video import VIDEO_SUFFIXES, VideoWriter, read_frames
from posearena.structures import COCO, Poses
from posearena.structures.boxes import extents


@dataclass(frozen=True)
class Inputs:
    """`images` and `frames` are the sizes of the large cases, and `models` holds trained runs."""

    samples: Path
    models: Path
    scratch: Path
    images: int
    frames: int

    @property
    def labels(self) -> Path:
        return self.samples / "coco/annotations/person_keypoints_val.json"


@cache
def dataset(inputs: Inputs, images: int) -> tuple[Path, Path]:
    """An annotation file and its folder, of links that go round the validation photographs."""
    content, people = json.loads(inputs.labels.read_text()), defaultdict(list)
    for person in content["annotations"]:
        people[person["image_id"]].append(person)
    posed = [i for i in content["images"] if any(p["num_keypoints"] for p in people[i["id"]])]
    home, listed, annotations, ids = inputs.scratch / f"{images}-images", [], [], count(1)
    (folder := home / "val").mkdir(parents=True)
    for number, image in enumerate(islice(cycle(posed), images), 1):
        name = f"{number:06}.jpg"
        (folder / name).symlink_to(inputs.samples / "coco/val" / image["file_name"])
        listed.append(image | {"id": number, "file_name": name})
        annotations += [p | {"id": next(ids), "image_id": number} for p in people[image["id"]]]
    labels = home / "annotations/person_keypoints_val.json"
    write_json(labels, content | {"images": listed, "annotations": annotations})
    return labels, folder


@cache
def guesses(labels: Path, seed: int = 0) -> Path:
    """Generated results for these labels."""
    path = labels.parent.parent / f"guesses-{seed}.json"
    write_guesses(path, labels, seed=seed)
    return path


@cache
def crowded_labels(inputs: Inputs, people: int) -> Path:
    path = inputs.scratch / f"{people}-pasted/annotations/crowds.json"
    write_crowds(path, inputs.labels, 100, people)
    return path


@cache
def scene(inputs: Inputs, people: int) -> tuple[Path, Path]:
    """The annotation file of one generated picture of so many people, and their true boxes."""
    home = inputs.scratch / f"{people}-drawn"
    posearena.generate(
        home, "coco", Scenes(1, 1, size=(1280, 720), people=(people, people), height=(0.2, 0.3))
    )
    labels = next(home.glob("annotations/*val*.json"))
    keys = "image_id", "category_id", "bbox"
    drawn = json.loads(labels.read_text())["annotations"]
    write_json(home / "boxes.json", [{k: each[k] for k in keys} | {"score": 1} for each in drawn])
    return labels, home / "boxes.json"


def photograph(inputs: Inputs) -> Path:
    return next(dataset(inputs, 1)[1].iterdir())


@cache
def photograph_4k(inputs: Inputs) -> Path:
    path = inputs.scratch / "4k.jpg"
    write_image(path, cv2.resize(read_image(photograph(inputs)), (3840, 2160)))
    return path


@cache
def video(inputs: Inputs, frames: int) -> Path:
    """The largest sample clip, repeated or cut to this length."""
    clips = (path for path in (inputs.samples / "video").iterdir() if path.suffix in VIDEO_SUFFIXES)
    clip, path = max(clips, key=lambda each: each.stat().st_size), inputs.scratch / f"{frames}.mp4"

    def endless() -> Iterator[np.ndarray]:
        while True:
            yield from (image for _, _, image in read_frames(clip))

    with VideoWriter(path, 25) as writer:
        for image in islice(endless(), frames):
            writer.write(image)
    return path


@cache
def exported(inputs: Inputs, model: str) -> Path:
    """In int8. It is kept beside its checkpoint."""
    if not (path := inputs.models / model / "int8.onnx").exists():
        posearena.export(path.parent, path, int8=True, data=inputs.samples / "coco")
    return path


def write_tracks(out: Path, format: str, frames: int, video: Path) -> None:
    """The same five generated poses in each frame, as `track` writes them."""
    rng, shape = np.random.default_rng(0), (5, len(COCO))
    joints = 500 * rng.random((*shape, 2))
    poses = Poses(joints, rng.random(shape), rng.random(5), extents(joints), np.arange(5))
    output = PoseOutput(out, pose_format(out, format), Origin(COCO, video, True, tracked=True))
    with output.writer() as write:
        for number in range(frames):
            write(Place(number, video, (768, 576), number, number / 25), poses)
