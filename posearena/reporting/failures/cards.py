"""A failure as the page's script reads it. Joints are in its window's `UNITS`, NaN if absent."""

from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from posearena.benchmarks.bodies import FALSE
from posearena.leaderboard.pages import embedded
from posearena.reporting.failures.cases import Case, Failures
from posearena.reporting.failures.crops import UNITS, Window, crops

MOST_BYTES = 10_000_000
NEIGHBOURS = 6
Joints = list[list[float]]


@dataclass(frozen=True)
class Pose:
    """One model's part in a card.

    Attributes:
        errors: How bad each kind that it has is.
        kinds, pixels: For each joint, its kind of error and its distance from the label.
    """

    joints: Joints
    score: float
    errors: dict[str, float]
    oks: float | None = None
    kinds: list[str] = field(default_factory=list)
    pixels: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Card:
    """A labelled body or a false pose.

    Attributes:
        about: Its row of `Bodies.circumstances`.
        poses: For each model. None if the false pose is another's.
        others: The labels of the neighbours.
        doubted: The joints whose labels are likely wrong. It is None if nothing is in doubt, and
            empty for a body that is likely unlabelled.
    """

    about: dict[str, str | float]
    poses: list[Pose | None]
    label: Joints
    others: list[Joints]
    doubted: list[int] | None
    crop: str | None = None


def make_cards(failures: Failures) -> list[Card]:
    """Of the chosen cases, as many as fit into `MOST_BYTES`."""
    maker, cases = _Maker(failures), failures.chosen()
    windows = list(map(maker.window, cases))
    made, used = [], 0
    for case, window, crop in zip(cases, windows, crops(maker.bodies.truth, windows), strict=True):
        card = replace(maker.card(case, window), crop=embedded(crop, "crop.jpeg") if crop else None)
        if (used := used + len(msgspec.json.encode(card))) > MOST_BYTES:
            break
        made.append(card)
    return made


class _Maker:
    def __init__(self, failures: Failures) -> None:
        self.failures, self.outcomes, self.bodies = failures, failures.outcomes, failures.bodies
        self.true = self.bodies.true

    def window(self, case: Case) -> Window:
        if case.body < 0:
            poses = [
                o.false.joints[n] for o, n in zip(self.outcomes, case.false, strict=True) if n >= 0
            ]
            return Window.around(case.image, poses[0], np.array(poses), 0)
        assert self.true.sizes is not None
        poses = [own.joints[case.body] for own in self.outcomes]
        size = self.true.sizes[case.body]
        return Window.around(case.image, self.true.joints[case.body], np.array(poses), size)

    def card(self, case: Case, window: Window) -> Card:
        others = self._neighbours(case, window)
        if case.body < 0:
            rows = list(enumerate(case.false))
            poses = [self._false(model, row, window) if row >= 0 else None for model, row in rows]
            model, row = next((model, row) for model, row in rows if row >= 0)
            about = _row(self.bodies.false_about[model], row)
            is_agreed = len(rows) > 1 and min(case.false) >= 0
            return Card(about, poses, [], others, [] if is_agreed else None)
        poses = [self._attempt(model, case.body, window) for model in range(len(self.outcomes))]
        label = _joints(window, self.true.joints[case.body])
        doubted = np.flatnonzero(self.failures.suspects.joints[case.body]).tolist()
        return Card(_row(self.bodies.about, case.body), poses, label, others, doubted or None)

    def _false(self, model: int, row: int, window: Window) -> Pose:
        score = float(self.failures.weights[model][FALSE][row])
        return Pose(_joints(window, self.outcomes[model].false.joints[row]), score, {FALSE: score})

    def _attempt(self, model: int, body: int, window: Window) -> Pose:
        own, weights = self.outcomes[model], self.failures.weights[model]
        errors = {kind: float(values[body]) for kind, values in weights.items() if kind != FALSE}
        kinds = np.full(len(self.bodies.skeleton), "", object)
        for kind, wrong in own.wrong.items():
            kinds[wrong[body]] = kind
        return Pose(
            _joints(window, own.joints[body]),
            round(float(own.scores[body]), 3),
            {kind: round(weight, 6) for kind, weight in errors.items() if weight >= 0},
            round(float(own.oks[body]), 3),
            kinds.tolist(),
            own.pixels[body].round(1).tolist(),
        )

    def _neighbours(self, case: Case, window: Window) -> list[Joints]:
        """Those that reach into the window, the nearest first."""
        rows = np.arange(*self.true.image.searchsorted([case.image, case.image + 1]))
        joints = self.true.joints[rows[rows != case.body]]
        offsets = np.fmin.reduce(abs(window.placed(joints) - UNITS / 2).max(axis=2), axis=1)
        nearest = offsets.argsort()[: min(NEIGHBOURS, (offsets < UNITS / 2).sum())]
        return [_joints(window, each) for each in joints[nearest]]


def _joints(window: Window, joints: np.ndarray) -> Joints:
    return window.placed(joints).round().tolist()


def _row(columns: dict[str, np.ndarray], row: int) -> dict[str, str | float]:
    values = {key: column.item(row) for key, column in columns.items()}
    return {key: round(v, 3) if isinstance(v, float) else v for key, v in values.items()}
