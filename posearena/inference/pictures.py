"""Running an estimator over pictures and frames that no labels list."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from posearena.errors import InputError
from posearena.formats.origins import Origin, Place, model_name
from posearena.formats.sources import Picture
from posearena.gaps import attempt, with_labels
from posearena.inference.estimator import Estimator
from posearena.inference.inputs import Request
from posearena.prefetch import loaded
from posearena.structures import Poses
from posearena.structures.geometry import Affine

MIN_REDUCED_SIDE = 960


def origin_of(
    estimator: Estimator, source: Path, model: Path | str, is_video: bool = False
) -> Origin:
    """What a writer is told of this estimator, which was loaded from `model`."""
    return Origin(
        estimator.skeleton,
        source,
        is_video,
        model_name(model),
        estimator.category,
        boxes_only=not estimator.finds_joints,
    )


def picture_poses(
    estimator: Estimator, pictures: Iterable[Picture]
) -> Iterator[tuple[Place, Poses | InputError]]:
    """Each picture's place, with all its poses or with a gap."""
    # With this much to spare, the network sees nearly what it would of the full picture.
    side = max(2 * estimator.useful_size, MIN_REDUCED_SIDE)

    def request(picture: Picture) -> tuple[tuple[Place, int], Request | InputError]:
        if isinstance(image := attempt(picture.load, side), InputError):
            return (picture.place, 1), image
        return (picture.place._replace(size=image.size), image.factor), Request(image.pixels)

    requests = loaded(request, pictures, estimator.batching.read_ahead)
    for (place, factor), found in with_labels(estimator.run, requests):
        if isinstance(found, InputError):
            yield place, found
        else:
            yield (
                place,
                Affine.zoom(factor, factor).poses(found.poses) if factor > 1 else found.poses,
            )
