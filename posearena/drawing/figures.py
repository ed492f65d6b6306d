"""An articulated figure: posed in three dimensions, projected, and painted back to front."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from posearena.drawing.skeletons import FRACTION_BITS, fixed_point
from posearena.structures import COCO, Skeleton

# Every joint that COCO, MPII or PoseTrack labels.
FIGURE = Skeleton.from_names(
    [*COCO.joints, "head_top", "head_bottom", "thorax", "pelvis"],
    [*COCO.limbs, ("head_top", "head_bottom"), ("head_bottom", "thorax"), ("thorax", "pelvis")],
)
HEAD_RADIUS = 0.085  # All lengths are in body heights.
_SIDES = {"left": 1, "right": -1}
_SKIN_TONES = np.array([[255, 219, 180], [110, 70, 45]])
_INK = (25, 20, 20)
# Degrees: the range of an angle's resting value, and the most that it swings in a clip.
_ANGLES = {
    "lean": (-12, 12, 5),
    "head_turn": (-25, 25, 15),
    **{
        f"{side}_{name}": limits
        for side in _SIDES
        for name, limits in {
            "arm_out": (10, 115, 25),
            "arm_forward": (-25, 40, 25),
            "elbow": (-20, 85, 20),
            "leg_out": (-2, 30, 6),
            "leg_forward": (-20, 40, 22),
            "knee": (0, 55, 15),
        }.items()
    },
}


@dataclass(frozen=True, eq=False)
class Part:
    """A convex shape with rounded corners: `outline` is (V, 3) pixels, z towards the viewer."""

    outline: np.ndarray
    radius: float
    colour: tuple[int, ...]

    def paint(self, canvas: np.ndarray, colour: tuple[int, ...], grow: float = 0) -> None:
        points = fixed_point(self.outline[:, :2])
        line = cv2.LINE_AA if canvas.ndim == 3 else cv2.LINE_8
        if len(points) == 1:
            radius = round((self.radius + grow) * 2**FRACTION_BITS)
            cv2.circle(canvas, points[0].tolist(), radius, colour, -1, line, FRACTION_BITS)
            return
        thickness = max(1, round(2 * (self.radius + grow)) - 1)
        cv2.polylines(canvas, [points], len(points) > 2, colour, thickness, line, FRACTION_BITS)
        if len(points) > 2:
            cv2.fillPoly(canvas, [points], colour, line, FRACTION_BITS)


def _turn(radians: float, first_axis: int, second_axis: int) -> np.ndarray:
    matrix, plane = np.eye(3), np.ix_([first_axis, second_axis], [first_axis, second_axis])
    matrix[plane] = [[np.cos(radians), -np.sin(radians)], [np.sin(radians), np.cos(radians)]]
    return matrix


def _hanging(out: float, forward: float) -> np.ndarray:
    """The direction of a limb that is raised from hanging straight down."""
    return np.array([np.sin(out) * np.cos(forward), np.cos(out) * np.cos(forward), np.sin(forward)])


@dataclass(frozen=True, eq=False)
class Figure:
    """One person's build, clothes and way of moving. `height` is in pixels."""

    height: float
    facing: float
    rest: np.ndarray
    swing: np.ndarray
    phase: np.ndarray
    tempo: float
    colours: dict[str, tuple[int, ...]]

    @classmethod
    def random(cls, rng: np.random.Generator, height: float) -> Self:
        low, high, swing = np.radians(list(_ANGLES.values())).T
        skin = tuple(np.average(_SKIN_TONES, 0, rng.dirichlet([1, 1])).astype(int).tolist())
        shirt, trousers, shoes = map(tuple, rng.integers(20, 256, (3, 3)).tolist())
        colours = {
            "skin": skin,
            "hair": tuple((rng.uniform(0.1, 1) * np.array([95, 60, 35])).astype(int).tolist()),
            "shirt": shirt,
            "forearm": shirt if rng.random() < 0.5 else skin,
            "trousers": trousers,
            "shin": trousers if rng.random() < 0.7 else skin,
            "shoes": shoes,
        }
        facing = rng.uniform(-0.9, 0.9) + (np.pi if rng.random() < 0.15 else 0)
        rest, phase = rng.uniform(low, high), rng.uniform(0, 2 * np.pi, len(low))
        return cls(
            height,
            facing,
            rest,
            swing * rng.random(len(low)),
            phase,
            rng.uniform(0.1, 0.3),
            colours,
        )

    def points(self, frame: int) -> dict[str, np.ndarray]:
        """`FIGURE`'s joints and the head's centre: (x, y, z) pixels from the pelvis."""
        radians = self.rest + self.swing * np.sin(self.phase + self.tempo * frame)
        angle = dict(zip(_ANGLES, radians, strict=True))
        head, head_turn = np.array([0, -0.42, 0]), HEAD_RADIUS * _turn(angle["head_turn"], 0, 2)
        at = {
            "pelvis": np.zeros(3),
            "thorax": np.array([0, -0.28, 0]),
            "head": head,
            "head_bottom": head + head_turn @ [0, 1, 0],
            "head_top": head + head_turn @ [0, -1, 0],
            "nose": head + head_turn @ [0, 0.2, 0.9],
        }
        for side, sign in _SIDES.items():
            arm_out, arm_forward, elbow, leg_out, leg_forward, knee = (
                value for name, value in angle.items() if name.startswith(side)
            )
            limb = {
                "eye": head + head_turn @ [0.42 * sign, -0.15, 0.75],
                "ear": head + head_turn @ [0.97 * sign, 0.05, 0],
                "shoulder": np.array([0.1 * sign, -0.28, 0]),
                "hip": np.array([0.055 * sign, 0, 0]),
            }
            for end, start, length, out, forward in (
                ("elbow", "shoulder", 0.17, arm_out, arm_forward),
                ("wrist", "elbow", 0.16, arm_out + elbow, arm_forward + abs(elbow) / 3),
                ("knee", "hip", 0.23, leg_out, leg_forward),
                ("ankle", "knee", 0.22, leg_out - knee / 4, leg_forward - knee),
            ):
                limb[end] = limb[start] + length * _hanging(sign * out, forward)
            at |= {f"{side}_{name}": point for name, point in limb.items()}
        view = self.height * _turn(angle["lean"], 0, 1) @ _turn(self.facing, 0, 2)
        return {name: view @ point for name, point in at.items()}

    def parts(self, at: dict[str, np.ndarray]) -> list[Part]:
        """The body's shapes around the points `at`, farthest first."""

        def part(colour: str, radius: float, *names: str) -> Part:
            outline = np.array([at[name] for name in names])
            return Part(outline, radius * self.height, self.colours[colour])

        legs, arms = [], []
        for side in _SIDES:
            hip, knee, ankle, shoulder, elbow, wrist = (
                f"{side}_{name}" for name in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
            )
            legs += [
                part("trousers", 0.042, hip, knee),
                part("shin", 0.032, knee, ankle),
                part("shoes", 0.04, ankle),
            ]
            arms += [
                part("shirt", 0.032, shoulder, elbow),
                part("forearm", 0.025, elbow, wrist),
                part("skin", 0.032, wrist),
            ]
        torso = [
            part("skin", 0.025, "head_bottom", "thorax"),
            part("shirt", 0.035, "left_shoulder", "right_shoulder", "right_hip", "left_hip"),
            part("skin", 0.02, "left_ear"),
            part("skin", 0.02, "right_ear"),
            part("hair", HEAD_RADIUS, "head"),
        ]
        return legs + sorted(torso + arms, key=lambda shape: round(shape.outline[:, 2].mean()))

    def paint(self, canvas: np.ndarray, at: dict[str, np.ndarray]) -> list[Part]:
        """Paint the figure on an (H, W, 3) picture, and return its body's shapes."""
        parts, unit = self.parts(at), self.height * HEAD_RADIUS
        for part in parts:
            part.paint(canvas, _INK, grow=0.6)
            part.paint(canvas, part.colour)
        if at["nose"][2] > at["head"][2]:
            face = Part((0.7 * at["head"] + 0.3 * at["nose"])[None], 0.78 * unit, _INK)
            face.paint(canvas, self.colours["skin"])
            for name, radius in ("left_eye", 0.13), ("right_eye", 0.13), ("nose", 0.07):
                Part(at[name][None], radius * unit, _INK).paint(canvas, _INK)
        return parts
