"""Several looks at each image: mirrored, which is the flip test, and at several scales."""

from collections.abc import Sequence
from dataclasses import replace

from posearena.decoders.merging import merge_poses
from posearena.errors import InputError
from posearena.inference.estimator import USUAL_STRIDE, Detection, Estimator
from posearena.inference.inputs import Job, Request, View
from posearena.inference.testing import Testing
from posearena.inference.wrappers.base import Wrapper


def tested(estimator: Estimator, testing: Testing) -> Estimator:
    """A module's estimator under these settings. It is mirrored unless they say otherwise."""
    # A recipe may ask all its models to mirror, the detectors among them.
    if testing.mirror is None or not estimator.finds_joints:
        can = estimator.finds_joints and not estimator.skeleton.mirror_obstacle
        testing = replace(testing, mirror=can)
    estimator = estimator.following(testing)
    if tuple(testing.scales) != (1,):
        estimator = Scaled(estimator, testing.scales)
    return Mirrored(estimator) if testing.mirror else estimator


tested.__test__ = False  # type: ignore[attr-defined]  # Not one of pytest's functions.


class _SeveralViews(Wrapper):
    """Averages the network's outputs where the paradigm knows how, and else merges the poses."""

    __slots__ = ()

    def following(self, testing: Testing) -> Estimator:
        return self.inner.following(testing)  # Those settings have views of their own.

    def collect(self, job: Job) -> list[Detection]:
        with self.step("decode"):
            views = self.core.averaged(job)
        found = [self._alone(job, view) for view in views]
        if len(found) == 1:
            return found[0]
        with self.step("decode"):
            # The joints move, so a tracker could not find them among a view's candidates.
            merged = []
            for request, each in zip(job.requests, zip(*found, strict=True), strict=True):
                near = USUAL_STRIDE / self.framing(request.region)[0].scale
                poses = merge_poses([d.poses for d in each], self.skeleton, near)
                merged.append(Detection(poses, None, each[0].boxes))
            return merged

    def _alone(self, job: Job, view: View) -> list[Detection]:
        found = self.inner.collect(Job(job.requests, [replace(view, original=None)]))
        if view.original is None:
            return found
        return [each._replace(poses=each.poses.sides_swapped(self.skeleton)) for each in found]


class Mirrored(_SeveralViews):
    """Follows each view with its mirror image."""

    __slots__ = ()

    def __init__(self, inner: Estimator) -> None:
        if obstacle := inner.skeleton.mirror_obstacle:
            raise InputError(f"poses cannot be mirrored, since {obstacle}; pass --no-mirror")
        super().__init__(inner)

    def prepare(self, requests: list[Request], scale: float = 1) -> Job:
        requests, views = self.inner.prepare(requests, scale)
        return Job(requests, [each for view in views for each in (view, view.mirrored())])


class Scaled(_SeveralViews):
    """Looks at these multiples of the input size."""

    __slots__ = ("scales",)

    def __init__(self, inner: Estimator, scales: Sequence[float]) -> None:
        super().__init__(inner)
        self.scales = scales

    @property
    def input_side(self) -> float:
        return self.inner.input_side * max(self.scales)

    @property
    def useful_size(self) -> float:
        return self.inner.useful_size * max(self.scales)

    def prepare(self, requests: list[Request], scale: float = 1) -> Job:
        jobs = [self.inner.prepare(requests, scale * each) for each in self.scales]
        return Job(jobs[0].requests, [view for job in jobs for view in job.views])
