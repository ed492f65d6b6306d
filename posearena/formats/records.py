"""People as a file lists them. Truth and results share most layouts, and so share this step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from posearena.errors import InputError
from posearena.files import first_holding
from posearena.formats import repairs
from posearena.formats.repairs.sizes import AREA_PER_BOX
from posearena.structures import Annotations, Category, Images, People, Polygons, Poses, Skeleton
from posearena.structures.boxes import box_areas, extents
from posearena.structures.rows import JointRows
from posearena.wording import counted

DERIVED_AREAS = f"Areas are {AREA_PER_BOX} of each person's box"
NO_BOX = (np.nan,) * 4
UNRANKED = -9999.0  # poseval's score for a joint that comes without one.
_BOX_GROWTH = 1.3  # PoseTrack's own boxes are the joints' extent, enlarged by this.
_SMALLEST_SIDE = 8
_PICTURES_PROBED = 200


@dataclass(frozen=True, eq=False)
class Records(JointRows):
    """N people. NaN stands for whatever the file leaves out.

    Attributes:
        image: (N,) row in `Images`.
        joints: (N, K, 2) pixels.
        visible: (N, K) False for a hidden joint.
        joint_scores: (N, K).
        scores: (N,).
        boxes: (N, 4) pixels.
        head_boxes: (N, 4) pixels.
        track_ids: (N,) whole numbers.
        bare: (N,) True for a record that has no list of joints, not even an empty one.
        category: (N,) index among the file's categories.
    """

    image: np.ndarray
    joints: np.ndarray
    visible: np.ndarray
    joint_scores: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    head_boxes: np.ndarray
    track_ids: np.ndarray
    bare: np.ndarray
    category: np.ndarray

    @classmethod
    def of(cls, image: Sequence[int] | np.ndarray, joints: np.ndarray, **known: np.ndarray) -> Self:
        """Records with defaults for the fields that are not `known`."""
        count, num_joints = joints.shape[:2]
        defaults = {
            "visible": np.ones((count, num_joints), bool),
            "joint_scores": np.full((count, num_joints), np.nan),
            "scores": np.full(count, np.nan),
            "boxes": np.full((count, 4), np.nan),
            "head_boxes": np.full((count, 4), np.nan),
            "track_ids": np.full(count, np.nan),
            "bare": np.zeros(count, bool),
            "category": np.zeros(count, np.int64),
        }
        joints = np.where(np.isfinite(joints[..., :1] + joints[..., 1:]), joints, np.nan)
        return cls(np.array(image, np.int64), joints, **defaults | known)

    def converted(self, source: Skeleton, target: Skeleton) -> Self:
        return replace(
            self,
            joints=target.take(self.joints, source, np.nan),
            visible=target.take(self.visible, source, False),
            joint_scores=target.take(self.joint_scores, source, np.nan),
        )

    def shifted(self, pixels: float) -> Self:
        """MATLAB numbers pixels from 1, so its files are shifted by -1."""
        return replace(
            self,
            joints=self.joints + pixels,
            boxes=self.boxes + pixels,
            head_boxes=self.head_boxes + pixels,
        )

    def as_labels(
        self,
        skeleton: Skeleton,
        images: Images,
        root: Path,
        categories: Sequence[Category] = (Category(1, "animal"),),
        notes: Sequence[str] = (),
        area: float = np.nan,
    ) -> Annotations:
        """The table of a labelling tool's file, repaired as a COCO file is, and scored by OKS.

        Args:
            area: Every body's, in square pixels, if it is known.
        """
        records = self[np.argsort(self.image, kind="stable")]
        present = records.present
        boxes = np.where(np.isnan(records.boxes), extents(records.joints), records.boxes)
        boxes = np.nan_to_num(boxes)
        people = People(
            image=records.image,
            joints=np.nan_to_num(records.joints),
            visibility=(present * (1 + records.visible)).astype(np.uint8),
            boxes=np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]),
            areas=AREA_PER_BOX * box_areas(boxes) if np.isnan(area) else np.full(len(boxes), area),
            crowd=np.zeros(len(records), bool),
            track_ids=_whole(records.track_ids) if len(records) else None,
            category=records.category if categories[1:] else None,
        )
        table = Annotations(skeleton, images, people, root=root, categories=tuple(categories))
        if np.isnan(area) and len(records):
            boxless = np.isnan(records.boxes).all()
            basis = "the extent of its joints" if boxless else "its box"
            notes = [*notes, f"For OKS, each {table.noun}'s area is {AREA_PER_BOX} of {basis}."]
        table = replace(table, notes=tuple(notes), own_ids=False)
        return repairs.with_usable_sizes(repairs.with_usable_joints(table))

    @classmethod
    def of_labels(cls, labels: Annotations) -> Self:
        """The posed people, as results of equal score."""
        people = labels.people[labels.people.posed]
        known = {"track_ids": people.track_ids, "category": people.category}
        given = {name: column for name, column in known.items() if column is not None}
        return cls.of(people.image, people.labelled_joints, **given)

    def as_truth(
        self,
        skeleton: Skeleton,
        images: Images,
        format: str,
        protocol: str,
        root: Path,
        notes: Sequence[str] = (),
        ignore_regions: Polygons | None = None,
    ) -> Annotations:
        """A benchmark's table, unrepaired, with the boxes and areas that training needs."""
        records = self[np.argsort(self.image, kind="stable")]
        present = records.present
        boxless = ~np.all(records.boxes[:, 2:] > records.boxes[:, :2], axis=1)
        boxes = np.where(boxless[:, None], _boxes_around(records.joints), records.boxes)
        people = People(
            image=records.image,
            joints=np.nan_to_num(records.joints),
            visibility=(present * (1 + records.visible)).astype(np.uint8),
            boxes=boxes,
            areas=AREA_PER_BOX * box_areas(boxes),
            crowd=np.zeros(len(records), bool),
            head_boxes=records.head_boxes,
            track_ids=_whole(records.track_ids) if len(records) else None,
            unscored=records.bare,
        )
        derived = DERIVED_AREAS
        if count := (boxless & present.any(axis=1)).sum():
            derived += (
                f", and {counted(count, 'box', 'is|are')} the joints' extent times {_BOX_GROWTH}"
            )
        return Annotations(
            skeleton,
            images,
            people,
            ignore_regions or Polygons(),
            format,
            protocol,
            root,
            notes=(*notes, f"{derived}."),
            derived_boxes=True,
        )

    def as_results(self, num_images: int) -> Sequence[Poses]:
        """One `Poses` for each image. A file with no scores at all gets 1 for each."""
        records = self[~self.bare]
        records = records[np.argsort(records.image, kind="stable")]
        present, unscored = records.present, np.isnan(records.joint_scores)
        default = 1.0 if unscored.all() else UNRANKED
        joint_scores = np.where(unscored, default, records.joint_scores) * present
        means = joint_scores.sum(axis=1) / present.sum(axis=1).clip(1)
        poses = Poses(
            records.joints,
            joint_scores,
            np.where(np.isnan(records.scores), means, records.scores),
            records.boxes if len(records) and not np.isnan(records.boxes).any() else None,
            _whole(records.track_ids),
        )
        return poses.split(records.image, num_images)


def _whole(ids: np.ndarray) -> np.ndarray | None:
    return None if np.isnan(ids).any() else ids.astype(np.int64)


def _boxes_around(joints: np.ndarray) -> np.ndarray:
    """(N, 4) boxes around (N, K, 2) joints; all zeros for a person with none."""
    low, high = np.fmin.reduce(joints, axis=1), np.fmax.reduce(joints, axis=1)
    centre, half = (low + high) / 2, np.maximum(_BOX_GROWTH * (high - low), _SMALLEST_SIDE) / 2
    return np.nan_to_num(np.hstack([centre - half, centre + half]))


def listed_images(files: Sequence[str] | np.ndarray, **known: np.ndarray) -> Images:
    """Rows for pictures that, unless it is `known`, have no id or size in the file."""
    defaults = {"ids": np.arange(len(files)), "sizes": np.zeros((len(files), 2), np.int64)}
    return Images(files=np.array(files, str), **defaults | known)


def find_root(source: Path, files: np.ndarray, folders: Sequence[str] = ("",)) -> Path:
    """The first of `folders`, near the annotations at `source`, that holds their pictures."""
    nearby = [source, *source.absolute().parents[:3]]
    candidates = [place / folder for place in nearby for folder in folders]
    # Many, because datasets list pictures that they do not ship, and users keep just a part.
    probes = files[:: len(files) // _PICTURES_PROBED + 1].tolist()
    return first_holding(candidates, probes) or (source if source.is_dir() else source.parent)


def first_file(folder: Path, *patterns: str) -> Path | None:
    """The first match of these glob patterns, in their order."""
    return next((path for pattern in patterns for path in sorted(folder.glob(pattern))), None)


def read_lines(path: Path) -> list[tuple[int, str]]:
    """A text file's lines that are not blank, stripped, each with its number."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not text in UTF-8") from None
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def as_dicts(**columns: np.ndarray) -> list[dict[str, Any]]:
    """One dictionary of plain values for each row."""
    values = [column.tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
