"""What the tracker keeps of a frame once its picture has been looked at."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from posearena.structures import Candidates, Poses
from posearena.structures.boxes import box_areas, diagonals, extents, shared_areas
from posearena.structures.geometry import Affine
from posearena.tracking.boxes import own_scores
from posearena.tracking.clock import Clock
from posearena.tracking.evidence.colours import Colours
from posearena.tracking.evidence.trails import Trails
from posearena.tracking.frame import Frame, only
from posearena.tracking.scale import Scale

if TYPE_CHECKING:
    from posearena.tracking.evidence.flow import Flow

LEAST_WEIGHT = 0.25  # So that whoever stays gets a track, however faint.
SHARPNESS = 4  # Detectors' scores crowd near 1.
BORDER = 0.25  # Body sizes. One that is nearer to the picture's edge may be coming or going.
_USUALLY_INSIDE = 0.7  # Assumed without a picture.


@dataclass(frozen=True, eq=False)
class Sighting:
    """One frame's N bodies, in steady pixels: those of a camera that never panned.

    Attributes:
        time: The frame's number.
        camera: (2,) what turns steady pixels into the picture's.
        trails: Each body in this frame alone.
        weights: (N,) up to 1: how much each says that its track is real.
        boxes: (B, 5) the detector's.
        flow: From the picture before to this one.
        chains: (N,) equal through the frames in which a body was followed beyond doubt.
    """

    time: int
    camera: np.ndarray
    poses: Poses
    trails: Trails
    weights: np.ndarray
    chains: np.ndarray
    boxes: np.ndarray | None = None
    candidates: Candidates | None = None
    flow: "Flow | None" = None

    @property
    def ids(self) -> np.ndarray:
        """(N,) the identities that the last step gave."""
        assert self.poses.track_ids is not None
        return self.poses.track_ids

    def bare(self) -> Self:
        """Without its pictures, for keeping."""
        return replace(self, flow=None, candidates=None)

    def select(self, rows: np.ndarray, ids: np.ndarray) -> Self:
        """These bodies, under these identities."""
        poses = replace(self.poses[rows], track_ids=ids)
        columns = self.trails[rows], self.weights[rows], self.chains[rows]
        return type(self)(self.time, self.camera, poses, *columns, self.boxes)


def anchors(poses: Poses, sizes: np.ndarray) -> np.ndarray:
    """(N, M, 3) the points that motion is measured at, each with the log of its body's size.

    They are the joints, unless there is a box: its middle is steadier than a weak model's joints.
    """
    boxes = poses.boxes
    points = poses.joints if boxes is None else (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    return np.insert(points, 2, np.log(sizes)[:, None], axis=2)


def sighted(
    frames: Iterable[Frame], clock: Clock, boxed: bool, colours: Colours | None = None
) -> Iterator[Sighting]:
    """Each frame's sighting at once. If `boxed` every pose has a box, and otherwise none has."""
    scale, flow, camera = Scale(clock), None, np.zeros(2)
    for time, frame in enumerate(frames):
        poses = only(frame.poses, frame.poses.joint_scores > 0)
        outlines = poses.scored_boxes[:, :4]
        has_area = box_areas(outlines)[:, None] > 0  # Some files have zeros for no box.
        outlines = np.where(has_area, outlines, extents(poses.joints))
        poses = replace(poses, boxes=outlines if boxed else None)
        scale.update(poses)
        sizes = diagonals(outlines).clip(1) if boxed else scale.sizes(poses)
        looks = np.zeros((len(poses), *(colours.shape if colours else (0, 0))), np.float32)
        views, inside = np.zeros(len(poses)), np.full(len(poses), _USUALLY_INSIDE)
        if frame.image is not None:
            from posearena.tracking.evidence.flow import Flow  # Poses from files need no OpenCV.

            flow = Flow.into(frame.image, flow)
            camera = camera + flow.pan(outlines)
            margins = np.minimum(outlines[:, :2], frame.image.shape[1::-1] - outlines[:, 2:])
            inside = (margins.min(axis=1) / (BORDER * sizes)).clip(0, 1)
            if colours and len(poses):
                looks, views = colours(frame.image, poses, sizes)
        weights = _weights(poses, outlines, frame.boxes, scale)
        boxes, candidates = frame.boxes, frame.candidates
        if camera.any():
            steady = Affine.shift(*-camera)
            poses, candidates = steady.poses(poses), candidates and steady.candidates(candidates)
            boxes = None if boxes is None else steady.scored_boxes(boxes)
        trails = Trails.of(time, anchors(poses, sizes), looks, views, inside)
        seen = None if frame.image is None else flow
        chains = np.full(len(poses), -1)
        yield Sighting(time, camera, poses, trails, weights, chains, boxes, candidates, seen)


def _weights(
    poses: Poses, outlines: np.ndarray, boxes: np.ndarray | None, scale: Scale
) -> np.ndarray:
    """By its box's score or else its joints', and less if it lies in a better body's box."""
    scores = own_scores(poses, boxes)
    if np.isnan(scores).any() or not len(poses):
        weights = scale.strengths(poses)
    else:
        weights = (scores / scores.max().clip(1e-9)) ** SHARPNESS
    if poses.boxes is not None:
        shares = shared_areas(outlines[:, None], outlines) / box_areas(outlines).clip(1)
        weights *= 1 - (shares * (weights[:, None] > weights)).max(axis=0, initial=0)
    return weights.clip(LEAST_WEIGHT, 1)
