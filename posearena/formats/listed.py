"""The pictures that an annotation table lists."""

from contextlib import closing

import numpy as np

from posearena.errors import InputError
from posearena.formats.images import Reduced, read_reduced
from posearena.formats.images.file import PictureFile
from posearena.structures import Annotations


def read_listed_image(annotations: Annotations, index: int) -> np.ndarray:
    """One of a dataset's pictures, which must have the size that its labels were made for."""
    return read_listed_reduced(annotations, index).pixels


def read_listed_reduced(annotations: Annotations, index: int, side: float = np.inf) -> Reduced:
    """`read_listed_image`, as small as `read_reduced` makes it."""
    path = annotations.path(index)
    image = read_reduced(path, side)
    height, width = (image.factor * count for count in image.pixels.shape[:2])
    listed_width, listed_height = annotations.images.sizes[index].tolist()
    if listed_width and listed_height and (width, height) != (listed_width, listed_height):
        turned = (height, width) == (listed_width, listed_height)
        cause = "labelled with another EXIF rotation" if turned else "resized after labelling"
        raise InputError(
            f"{path} is {width}x{height} pixels, but the annotations say "
            f"{listed_width}x{listed_height}. Was it {cause}?"
        )
    return image


def listed_size(annotations: Annotations, index: int) -> np.ndarray:
    """(2,) a picture's upright width and height: the listed ones, or else those in its header."""
    if (size := annotations.images.sizes[index]).all():
        return size
    with closing(PictureFile(annotations.path(index))) as file:
        return np.array(file.size())
