"""SLEAP and DeepLabCut take a video's pixels as stored, where posearena makes them square."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.gaps import attempt
from posearena.structures import Annotations, Images, Poses
from posearena.structures.rows import Split


def stretch_of(video: Path) -> np.ndarray:
    """(2,) the square pixels to a stored one, along x and y. Ones where no video can be read."""
    from posearena.formats.video import VIDEO_SUFFIXES, pixel_stretch  # It is slow to import.

    is_video = video.suffix.lower() in VIDEO_SUFFIXES and video.is_file()
    stretch = attempt(pixel_stretch, video) if is_video else None
    return np.array(stretch if isinstance(stretch, tuple) else (1.0, 1.0))


def stretches(images: Images, root: Path) -> np.ndarray:
    """(I, 2) `stretch_of` each row's file."""
    factors = np.ones((len(images), 2))
    if images.frames is not None:
        videos, owners = np.unique(images.files[images.frames >= 0], return_inverse=True)
        each = np.reshape([stretch_of(root / video) for video in videos], (-1, 2))
        factors[images.frames >= 0] = each[owners]
    return factors


def stretched(points: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """(N, K, 2) points on a picture that is scaled by (2,) or (N, 2) factors."""
    return points if (stretch == 1).all() else (points + 0.5) * stretch[..., None, :] - 0.5


def on_square_pixels(poses: Sequence[Poses], truth: Annotations) -> Sequence[Poses]:
    """One of those tools' results for each row of `truth.images`, in the truth's pixels."""
    split = Split.of(poses, Poses.empty(len(truth.skeleton)))
    joints = stretched(split.rows.joints, stretches(truth.images, truth.root)[split.owners])
    return replace(split.rows, joints=joints).split(split.owners, len(truth))
