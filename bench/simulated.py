"""Generated COCO files, made of real people's labels: crowded scenes, and a model's results."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from posearena.files import write_json

SIDE = 512
HEIGHTS = 70, 170  # Pixels. Fifty such people cover the scene about once.


def write_crowds(path: Path, source: Path, scenes: int, people: int) -> None:
    """Labels of square scenes, each with so many of `source`'s people at random places."""
    content, rng = json.loads(source.read_text()), np.random.default_rng(people)
    whole = [person for person in content["annotations"] if person["num_keypoints"] >= 12]
    images = [
        {"id": scene, "file_name": f"{scene}.jpg", "width": SIDE, "height": SIDE}
        for scene in range(1, scenes + 1)
    ]
    annotations = [
        _pasted(whole[row], rng) | {"id": number + 1, "image_id": number // people + 1}
        for number, row in enumerate(rng.integers(len(whole), size=scenes * people))
    ]
    write_json(path, content | {"images": images, "annotations": annotations})


def _pasted(person: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    corner, extent = np.reshape(person["bbox"], (2, 2))
    scale = rng.uniform(*HEIGHTS) / extent.max()
    place = rng.uniform(0, SIDE - scale * extent)
    joints = np.reshape(person["keypoints"], (-1, 3)).astype(float)
    joints[:, :2] = ((joints[:, :2] - corner) * scale + place) * (joints[:, 2:] > 0)
    return person | {
        "keypoints": joints.ravel().tolist(),
        "bbox": np.append(place, scale * extent).tolist(),
        "area": float(person["area"] * scale**2),
        "segmentation": [],
    }


def write_merged(path: Path, sources: list[Path]) -> None:
    """One annotation file with the images and people of several."""
    parts = [json.loads(source.read_text()) for source in sources]
    people = [person for part in parts for person in part["annotations"]]
    images = [image for part in parts for image in part["images"]]
    numbered = [person | {"id": number} for number, person in enumerate(people, 1)]
    write_json(path, parts[0] | {"images": images, "annotations": numbered})


def write_guesses(path: Path, truth: Path, tries: int = 3, seed: int = 0) -> None:
    """Results with `tries` poses for each annotation, whose scores fall as their errors grow."""
    results, rng = [], np.random.default_rng(seed)
    for person in json.loads(truth.read_text())["annotations"]:
        corner, extent = np.reshape(person["bbox"], (2, 2))
        labels = np.reshape(person["keypoints"], (-1, 3))
        anywhere = corner + extent * rng.random((len(labels), 2))
        joints = np.where(labels[:, 2:] > 0, labels[:, :2], anywhere)
        for error in rng.uniform(0.01, 0.25, tries):
            guess = rng.normal(joints, error * np.sqrt(person["area"]))
            triples = np.column_stack([guess, rng.random(len(labels))])
            results.append({
                "image_id": person["image_id"],
                "category_id": person["category_id"],
                "keypoints": triples.round(3).ravel().tolist(),
                "score": float(np.exp(-8 * error) * rng.uniform(0.7, 1)),
            })  # fmt: skip
    write_json(path, results)
