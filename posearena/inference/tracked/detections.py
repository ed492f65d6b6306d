"""An estimator's detections, as a tracker takes them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from posearena.errors import InputError
from posearena.formats.footage import Image
from posearena.gaps import with_labels
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Request
from posearena.structures import Poses
from posearena.structures.boxes import box_iou, extents
from posearena.tracking import Frame

Boxed = tuple[Image, np.ndarray | None]  # A frame, and any (N, 5) boxes that are given for it.
_LEAST_OVERLAP = 0.1  # Of a box and the extent of its pose, which may be just a head and an arm.


def detected(
    estimator: Estimator, frames: Iterable[Boxed], online: bool = False, shares_boxes: bool = False
) -> Iterator[Frame]:
    """What the estimator takes for real in each image. In a gap, nobody is seen.

    Args:
        online: Take no frame before the last one's result has been used.
        shares_boxes: Given boxes are the tracker's, and go to the model only if it cannot do
            without. With this, every model gets them.
    """
    if not estimator.finds_joints:
        raise InputError("this model finds boxes alone; give it as another model's --detector")

    def request(image: Image, boxes: np.ndarray | None) -> Request | InputError:
        wanted = shares_boxes or estimator.needs_boxes
        return image if isinstance(image, InputError) else Request(image, boxes if wanted else None)

    def one_by_one(requests: Iterable[Request | InputError]) -> Iterator[Detection | InputError]:
        return (found for each in requests for found in estimator.run([each]))

    run = one_by_one if online else estimator.run
    for (image, own), found in with_labels(run, ((each, request(*each)) for each in frames)):
        if isinstance(image, InputError) or isinstance(found, InputError):
            yield Frame(Poses.empty(len(estimator.skeleton)))
            continue
        frame = Frame(found.poses, found.candidates, image, found.boxes if own is None else own)
        frame = frame.above(estimator.operating_threshold)
        if shares_boxes and own is not None and frame.poses.boxes is None:
            frame = replace(frame, poses=_in_boxes(frame.poses, own[:, :4]))
        yield frame


def _in_boxes(poses: Poses, boxes: np.ndarray) -> Poses:
    """Each pose with one of (B, 4) boxes. One that is left over has the extent of its joints."""
    own = np.nan_to_num(extents(poses.joints))
    overlaps = box_iou(own[:, None], boxes)
    pose, box = linear_sum_assignment(overlaps, maximize=True)
    paired = overlaps[pose, box] >= _LEAST_OVERLAP
    own[pose[paired]] = boxes[box[paired]]
    return replace(poses, boxes=own)
