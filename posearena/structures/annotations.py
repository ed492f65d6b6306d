"""The annotation table that every reader returns.

It is a few flat arrays, because a forked loader worker that reads Python objects copies their
memory pages, until it holds the whole dataset again.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from posearena.structures.boxes import extents
from posearena.structures.poses import Poses
from posearena.structures.rows import Rows
from posearena.structures.skeleton import Skeleton
from posearena.wording import plural


def _span(owners: np.ndarray, index: int) -> slice:
    return slice(*owners.searchsorted([index, index + 1]))


@dataclass(frozen=True, eq=False)
class Images(Rows):
    """The I units that are scored: pictures, video frames or groups of people.

    Attributes:
        ids: (I,) int64 or text, as the file has them.
        files: (I,) text: paths relative to `Annotations.root`.
        sizes: (I, 2) width and height, or 0 where the file does not say.
        sequences: (I,) text: each frame's video. A video's frames are adjacent and in order.
        labelled: (I,) False for a frame that is listed but was never annotated.
        regions: (I, 4) the box in which a protocol lets a method look for people.
        crowd_index: (I,) CrowdPose's measure of overlap, from 0 up.
        anchors: (I, 4) within each region, the box that holds the centres of the people meant.
        frames: (I,) each one's number from 0 within a file that holds many, such as a video. A
            picture that has a file to itself has -1.
    """

    ids: np.ndarray
    files: np.ndarray
    sizes: np.ndarray
    sequences: np.ndarray | None = None
    labelled: np.ndarray | None = None
    regions: np.ndarray | None = None
    crowd_index: np.ndarray | None = None
    anchors: np.ndarray | None = None
    frames: np.ndarray | None = None

    @property
    def names(self) -> np.ndarray:
        """(I,) text that tells pictures apart: `files`, or `FILE#FRAME` for a frame of one."""
        if self.frames is None:
            return self.files
        return np.where(self.frames < 0, self.files, self.files + "#" + self.frames.astype(str))

    def frame(self, row: int) -> int | None:
        """Its number within its file, or None if it has the file to itself."""
        return None if self.frames is None or self.frames[row] < 0 else int(self.frames[row])


@dataclass(frozen=True, eq=False)
class People(Rows):
    """The N annotated people and crowds, ordered by image.

    Attributes:
        image: (N,) row in `Images`, ascending.
        joints: (N, K, 2) float64 pixels; meaningless where `visibility` is 0.
        visibility: (N, K) uint8: 0 unlabelled, 1 labelled but hidden, 2 visible.
        boxes: (N, 4) float64 pixels, around the whole body.
        areas: (N,) float64 square pixels: the scale of OKS.
        crowd: (N,) True for a region of many people.
        head_boxes: (N, 4) pixels, NaN where a person has none.
        track_ids: (N,) identities within a sequence.
        unscored: (N,) True for a person whom the benchmark's own kit leaves out, labelled or not.
        proposals: (N, M, 4) pixels: a detector's boxes on each person, padded with NaN.
        category: (N,) index in `Annotations.categories`, where there are several.
    """

    image: np.ndarray
    joints: np.ndarray
    visibility: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray
    crowd: np.ndarray
    head_boxes: np.ndarray | None = None
    track_ids: np.ndarray | None = None
    unscored: np.ndarray | None = None
    proposals: np.ndarray | None = None
    category: np.ndarray | None = None

    @property
    def posed(self) -> np.ndarray:
        """(N,) which rows are single people with at least one labelled joint."""
        return ~self.crowd & self.visibility.any(axis=1)

    @property
    def labelled_joints(self) -> np.ndarray:
        """(N, K, 2) `joints`, with NaN for those that are not labelled."""
        known = np.where(self.visibility > 0, 1, np.nan)
        return self.joints * known.repeat(2).reshape(self.joints.shape)  # Broadcasting is slower.

    @property
    def spans(self) -> np.ndarray:
        """(N, 4) boxes around the labelled joints, or NaN where there are none."""
        return extents(self.labelled_joints)

    def as_poses(self) -> Poses:
        """The posed people, as a perfect estimator would report them."""
        people = self[self.posed]
        joints, labelled = people.labelled_joints, people.visibility > 0
        return Poses(joints, labelled * 1.0, np.ones(len(people)), people.boxes, people.track_ids)


@dataclass(frozen=True, eq=False)
class Polygons:
    """R regions that are neither trained on nor scored.

    Attributes:
        image: (R,) row in `Images`, ascending.
        starts: (R + 1,) where each polygon begins in `vertices`.
        vertices: (V, 2) pixels.
    """

    image: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    starts: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    vertices: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))


class Category(NamedTuple):
    """A kind of body. `id` is what results carry, in the formats that have one."""

    id: int | str = 1
    name: str = "person"


def noun_of(categories: tuple[Category, ...]) -> str:
    """What to call one of their bodies in a message."""
    return (len(categories) == 1 and categories[0].name) or "body"


@dataclass(frozen=True, eq=False)
class Annotations:
    """One split of a dataset.

    Attributes:
        format: The name of the format that it was read from, which decides that of its results.
        protocol: The benchmark's own way of scoring.
        root: The folder that `images.files` are relative to.
        categories: The kinds of body. They share the skeleton, and are learnt and scored as one.
        other_categories: The file's other kinds, which `--category` has left out.
        set_aside: The pictures of an export with no splits that are in its other share.
        unsplit: All the labels as they were read, if they have no splits and this is a share.
        model_labelled: The joints that a model labelled, where it was confident.
        notes: For the user: what the reader had to derive or assume.
        derived_boxes: The format has no boxes like COCO's, so they may come from the joints.
        own_ids: Whether the file gives `images.ids` for results to use. If not, results name their
            pictures, and the ids are made up.
        inputs: The paths that it was read from, which no result may replace.
        frame_rates: Frames a second, of the sequences for which the file says.
    """

    skeleton: Skeleton
    images: Images
    people: People
    ignore_regions: Polygons = field(default_factory=Polygons)
    format: str = ""
    protocol: str = "coco"
    root: Path = Path()
    categories: tuple[Category, ...] = (Category(),)
    other_categories: tuple[Category, ...] = ()
    model_labelled: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    set_aside: Images | None = None
    unsplit: "Annotations | None" = None
    derived_boxes: bool = False
    inputs: tuple[Path, ...] = ()
    own_ids: bool = True
    frame_rates: dict[str, float] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.images)

    @property
    def noun(self) -> str:
        return noun_of(self.categories)

    @property
    def nouns(self) -> str:
        return plural(self.noun)

    @property
    def labelled_images(self) -> np.ndarray:
        """The rows of `images` that were annotated, with people or without."""
        labelled = self.images.labelled
        return np.arange(len(self)) if labelled is None else np.flatnonzero(labelled)

    def spread(self, count: int) -> np.ndarray:
        """Up to `count` of `labelled_images`, evenly spaced."""
        rows = self.labelled_images
        return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]

    def path(self, image: int) -> Path:
        return self.root / str(self.images.files[image])

    def people_in(self, image: int) -> People:
        return self.people[_span(self.people.image, image)]

    def true_boxes(self) -> list[np.ndarray]:
        """For each image, the (N, 5) boxes of its posed people, each with a score of 1."""
        people = self.people[self.people.posed]
        scored = np.column_stack([people.boxes, np.ones(len(people))])
        return np.split(scored, people.image.searchsorted(np.arange(1, len(self))))

    def ignore_regions_in(self, image: int) -> list[np.ndarray]:
        """Polygons of shape (V, 2)."""
        regions = self.ignore_regions
        span = _span(regions.image, image)
        starts = regions.starts
        return [regions.vertices[starts[r] : starts[r + 1]] for r in range(span.start, span.stop)]

    def subset(self, images: np.ndarray) -> Self:
        """The table of these rows of `images` alone, which must be ascending."""
        people = self.people[np.isin(self.people.image, images)]
        regions = self.ignore_regions
        kept, lengths = np.isin(regions.image, images), np.diff(regions.starts)
        return replace(
            self,
            images=self.images[images],
            people=replace(people, image=images.searchsorted(people.image)),
            ignore_regions=Polygons(
                images.searchsorted(regions.image[kept]),
                np.append(0, lengths[kept].cumsum()),
                regions.vertices[kept.repeat(lengths)],
            ),
        )

    def converted(self, skeleton: Skeleton) -> Self:
        """The same labels on another skeleton. Joints that this one lacks are unlabelled."""
        people = replace(
            self.people,
            joints=skeleton.take(self.people.joints, self.skeleton, 0),
            visibility=skeleton.take(self.people.visibility, self.skeleton, 0),
        )
        return replace(self, skeleton=skeleton, people=people)
