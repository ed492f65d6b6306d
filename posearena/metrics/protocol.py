"""A protocol is a benchmark's way of scoring: what matches what, and the table made of that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from posearena.formats.records import DERIVED_AREAS
from posearena.metrics.matches import Matches
from posearena.metrics.scores import Scores
from posearena.structures import Annotations, People, Poses, Skeleton


class Protocol[M: Matches](ABC):
    """All that the rest of the package knows of a benchmark.

    A new one derives from `JointProtocol`, `HeadProtocol` or `PoseProtocol`, which do the
    matching, and is listed in `metrics/protocols/__init__.py`.

    Attributes:
        name: For `--protocol`, and in stored files.
        metric: The key in `Scores.metrics` of the `headline` figure, which models are ranked by.
        uses_joints: False if it scores boxes alone.
        uses_areas: A person's size is the square root of their area, as in OKS, with its sigmas.
        tracks: It scores identities through a video, and has a `mota`.
        single_person: Each record of the truth is one person, so nobody is counted.
        max_poses: The kit scores no more than these of a picture.
        size_name: What `Matches.true.sizes` are, for the axis of a plot.
        table_note: What a report says of `Scores.table`.
        published_on: Published figures hold for this skeleton only, though others can be scored.
    """

    name: str
    metric = "ap"
    uses_joints = True
    uses_areas = False
    tracks = False
    single_person = False
    max_poses: int | None = None
    size_name = "Unit of distance"
    table_note = ""
    published_on: Skeleton | None = None

    @property
    def label(self) -> str:
        """`metric`, as tables and plots print it."""
        return self.metric.upper()

    @abstractmethod
    def match(self, truth: Annotations, poses: Sequence[Poses]) -> M:
        """Match one `Poses`, on `truth.skeleton`, for each row of `truth.images`."""

    def headline(
        self, matches: M, weights: np.ndarray | None = None, people: np.ndarray | None = None
    ) -> np.ndarray:
        """(B,) the figure that `metric` names, in percent.

        Args:
            weights: (B, I) how often each image counts. By default B is 1, and each counts once.
            people: An (N,) mask of `matches.true`. Only they count, and the false poses nearest
                to them.
        """
        return matches.ap(weights, people)

    def headline_of(self, truth: Annotations, poses: Sequence[Poses]) -> float:
        """The `headline` of poses whose matches are of no other use."""
        return float(self.headline(self.match(truth, poses)).item())

    def scores(self, matches: M) -> Scores:
        """Every figure, with the kit's own beside it. By default there is only the headline."""
        value = self.headline(matches).item()
        return Scores(self.name, {self.metric: value}, {self.metric: value}, {self.label: value})

    def mota(self, matches: M, weights: np.ndarray) -> np.ndarray:
        """(B,) of tracked poses, under (B, I) `weights` that are equal within a sequence."""
        raise NotImplementedError(f"the protocol {self.name!r} does not score tracking")

    def with_head_factor(self, head_factor: float) -> Self:
        """With this head size per neck-to-top distance, if it assumes head sizes."""
        return self

    def scored_columns(self, people: People) -> list[np.ndarray]:
        """All of N people's labels that scores may depend on. A leaderboard knows a truth by it."""
        unscored = np.zeros(len(people)) if people.unscored is None else people.unscored
        heads = (
            np.full((len(people), 4), np.nan) if people.head_boxes is None else people.head_boxes
        )
        shapes = people.visibility, people.boxes, people.areas, heads
        return [people.labelled_joints, people.crowd, unscored, *shapes]

    def truth_notes(self, truth: Annotations) -> list[str]:
        """What reading the truth had to assume, as far as it bears on these scores."""
        return [n for n in truth.notes if self.uses_areas or not n.startswith(DERIVED_AREAS)]
