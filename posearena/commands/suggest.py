"""`data suggest`: the frames most worth labelling, written with a model's labels to correct."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posearena.checkpoints.loading import load_estimator
from posearena.datasets.selection import appearance, diverse_and_uncertain, uncertainty
from posearena.errors import InputError, require_positive
from posearena.files import atomic_folder
from posearena.formats import read_splits
from posearena.formats.images import Reduced
from posearena.formats.label_output import label_format
from posearena.formats.model_labels import model_labels
from posearena.formats.origins import Place
from posearena.formats.sources import Picture, Source, is_frames
from posearena.gaps import report_losses, require_some
from posearena.inference.annotated import listed_images
from posearena.inference.pictures import origin_of, picture_poses
from posearena.memory import keep_freed_memory
from posearena.outputs import require_new_folder
from posearena.progress import say, with_progress
from posearena.structures import Poses
from posearena.wording import counted

LEAST_CANDIDATES = 1000
CANDIDATES_PER_FRAME = 20


def suggest(
    model: str | Path,
    source: str | Path,
    out: str | Path,
    count: int = 20,
    format: str = "coco",
    data: Sequence[str | Path] = (),
    category: str | None = None,
    **options: Any,
) -> list[int]:
    """Write the frames that the model is least confident of and that differ most, with its labels.

    Returns their places in the source, from 0 and best first.

    Args:
        source: A video, or a folder of pictures.
        out: A new folder, which gets a dataset in this `format`.
        data: The label sets that exist already. Frames that look like theirs are passed over.
        category: The kind of body to read of those.
        options: Those of `load_estimator`.
    """
    source, out = Path(source), Path(out)
    require_positive(count=count)
    if not (source.exists() and is_frames(source)):
        raise InputError(f"{source}: there is no such video or folder of pictures")
    target = label_format(format, out)
    require_new_folder(out, "suggested frames")
    keep_freed_memory()
    estimator, frames = load_estimator(model, video=True, **options), Source(source)
    if not estimator.finds_joints:
        raise InputError(f"{model} finds boxes alone, so it has no labels to suggest")
    labelled = [each for path in data for each in _labelled_appearances(Path(path), category)]

    threshold, looks = estimator.operating_threshold, dict[int, np.ndarray]()
    most = max(LEAST_CANDIDATES, CANDIDATES_PER_FRAME * count)
    spread, total = frames.spread(most)
    candidates = _observed(spread, looks)
    found: list[tuple[Place, Poses]] = []
    for place, poses in with_progress(picture_poses(estimator, candidates), "Looking", total):
        if isinstance(poses, InputError):
            frames.lost.append(str(poses))
        else:
            found.append((place, poses.above(threshold / 2)))
    require_some(len(found), frames.lost)

    rows = diverse_and_uncertain(
        np.array([looks[place.number] for place, _ in found]),
        np.array([uncertainty(poses, threshold) for _, poses in found]),
        count,
        np.array(labelled),
    )
    if not len(rows):
        raise InputError(f"{source}: every frame is labelled already")
    chosen = dict(found[row] for row in np.sort(rows))
    if not estimator.testing.mirror and options.get("mirror") is None:
        # Only the frames that become labels are worth the flip test.
        numbers, careful = {place.number for place in chosen}, load_estimator(model, **options)
        again = (each for each in frames.spread(most)[0] if each.place.number in numbers)
        better = picture_poses(careful, again if careful.testing.mirror else ())
        chosen |= {place: poses for place, poses in better if isinstance(poses, Poses)}
    real = [(place, poses.above(threshold)) for place, poses in chosen.items()]
    labels = model_labels(origin_of(estimator, source, model, frames.is_video), real)
    with atomic_folder(out) as folder:
        target.write_dataset(folder, {"train": labels})
    say(
        f"{out} has {len(rows):,} of the {len(found):,} frames that were looked at, with "
        f"{counted(len(labels.people), f'model-labelled {labels.noun}')} to correct"
    )
    report_losses(frames.lost, out)
    return [found[row][0].number for row in rows]


def _observed(pictures: Iterable[Picture], looks: dict[int, np.ndarray]) -> Iterator[Picture]:
    """The same pictures. Loading one leaves its appearance in `looks`, under its number."""

    def observing(picture: Picture) -> Picture:
        def load(side: float) -> Reduced:
            image = picture.load(side)
            looks[picture.place.number] = appearance(image.pixels)
            return image

        return picture._replace(load=load)

    return map(observing, pictures)


def _labelled_appearances(path: Path, category: str | None) -> Iterator[np.ndarray]:
    for labels in read_splits(path, category).values():
        rows = labels.labelled_images
        pictures = with_progress(listed_images(labels, rows), f"Reading {path}", len(rows))
        yield from map(appearance, pictures)
