"""The containers that every other folder shares.

**The pixel convention.** `x` runs right and `y` down, and the pixel in row `i` and column `j` is
centred on `(x, y) = (j, i)`. Cell `n` of a map of stride `s` is centred on pixel
`s * n + (s - 1) / 2`. Boxes are `(x1, y1, x2, y2)` and sizes are `(width, height)`.
"""

from posearena.structures.annotations import Annotations, Category, Images, People, Polygons
from posearena.structures.poses import Candidates, Poses
from posearena.structures.skeleton import COCO, Skeleton

__all__ = [
    "COCO",
    "Annotations",
    "Candidates",
    "Category",
    "Images",
    "People",
    "Polygons",
    "Poses",
    "Skeleton",
]
