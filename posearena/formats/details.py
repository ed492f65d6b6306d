"""What labels may hold besides their joints, and so what a conversion may lose."""

from enum import Flag, auto

import numpy as np

from posearena.formats.repairs.sizes import AREA_PER_BOX
from posearena.structures import Annotations, Skeleton
from posearena.structures.boxes import box_areas
from posearena.wording import counted


class Detail(Flag):
    HIDDEN = auto()
    """Which joints are labelled but hidden."""
    BOXES = auto()
    JOINTLESS = auto()
    """Bodies that have a box and no joints."""
    CROWDS = auto()
    AREAS = auto()
    """An area for each body."""
    SUPPLEMENT = auto()
    """What a `Supplement` has: sigmas, limbs, flip pairs, and one area for all bodies."""
    CATEGORIES = auto()
    TRACKS = auto()
    HEAD_BOXES = auto()
    IGNORE_REGIONS = auto()
    BACKGROUND = auto()
    """Pictures with nobody in them."""


def common_area(labels: Annotations) -> float | None:
    """The area of every body, in square pixels, if they have the same one."""
    areas = labels.people.areas[labels.people.posed]
    return float(areas[0]) if len(areas) and np.ptp(areas) == 0 else None


def losses(labels: Annotations, held: Detail) -> list[str]:
    """What these labels have, and a format that holds just so much has not."""
    people, skeleton, noun = labels.people, labels.skeleton, labels.noun
    posed = people[people.posed]
    own_areas = not np.allclose(posed.areas, AREA_PER_BOX * box_areas(posed.boxes), rtol=1e-3)
    own_areas &= not (Detail.SUPPLEMENT in held and common_area(labels))
    own_sigmas = skeleton.sigmas != Skeleton.from_names(skeleton.joints).sigmas
    heads = 0 if people.head_boxes is None else np.isfinite(people.head_boxes[:, 0]).sum()
    hidden, crowds = (people.visibility == 1).sum(), people.crowd.sum()
    boxed = (abs(posed.boxes - posed.spans) > 1).any(axis=1).sum()
    jointless, regions = (~people.posed & ~people.crowd).sum(), len(labels.ignore_regions.image)
    empty = len(np.setdiff1d(labels.labelled_images, people.image))
    present = {
        Detail.HIDDEN: (hidden, f"that {counted(hidden, 'joint', 'is|are hidden')}"),
        Detail.BOXES: (boxed, f"the boxes of {counted(boxed, noun)}"),
        Detail.JOINTLESS: (jointless, counted(jointless, noun, "with no joints")),
        Detail.CROWDS: (crowds, counted(crowds, "crowd region")),
        Detail.AREAS: (own_areas, "the areas, which OKS depends on"),
        Detail.SUPPLEMENT: (own_sigmas or bool(skeleton.flip_pairs), "the sigmas and flip pairs"),
        Detail.CATEGORIES: (len(labels.categories) > 1, "which category each body is of"),
        Detail.TRACKS: (people.track_ids is not None, "the track ids"),
        Detail.HEAD_BOXES: (heads, counted(heads, "head box")),
        Detail.IGNORE_REGIONS: (regions, counted(regions, "ignore region")),
        Detail.BACKGROUND: (empty, counted(empty, "picture", "of background")),
    }
    return [text for detail, (count, text) in present.items() if count and detail not in held]
