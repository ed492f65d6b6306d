"""Generated scenes: seeded pictures and clips of figures on clutter, with exact labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from posearena.drawing.figures import FIGURE, HEAD_RADIUS, Figure, Part
from posearena.errors import InputError
from posearena.structures import People

_FACE = [FIGURE.joints.index(joint) for joint in ("nose", "left_eye", "right_eye")]
_PLACES_TRIED = 30


@dataclass(frozen=True)
class Scenes:
    """What generated data looks like.

    Args:
        train: Scenes in the training split.
        val: Scenes in the validation split.
        frames: Frames in each scene: 1 for pictures, more for clips.
        size: Width and height in pixels.
        people: The fewest and the most people in a scene.
        height: The shortest and the tallest person, as fractions of the picture's height.
        overlap: The share of people who are placed against another. The rest find free space.
        seed: The same seed gives the same scenes.
    """

    train: int = 2000
    val: int = 200
    frames: int = 1
    size: tuple[int, int] = (320, 240)
    people: tuple[int, int] = (1, 4)
    height: tuple[float, float] = (0.5, 0.85)
    overlap: float = 0.15
    seed: int = 0

    def __post_init__(self) -> None:
        rules = {
            "train and val must not be negative": min(self.train, self.val) >= 0,
            "frames must be at least 1": self.frames >= 1,
            "size must be from 32 to 8192 pixels": 32 <= min(self.size) <= max(self.size) <= 8192,
            "people must rise from 0 to at most 200": 0 <= self.people[0] <= self.people[1] <= 200,
            "height must rise from above 0 to at most 2": 0 < self.height[0] <= self.height[1] <= 2,
            "overlap must be from 0 to 1": 0 <= self.overlap <= 1,
            "seed must not be negative": self.seed >= 0,
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise InputError(f"generated scenes: {broken[0]}")

    def render(self, split: str, number: int) -> Iterator[tuple[np.ndarray, People]]:
        """Each frame of one scene: an (H, W, 3) RGB picture and its people on `FIGURE`.

        `People.image` is 0. Boxes and areas are those of the whole silhouette within the picture,
        hidden parts included. Joints outside the picture are unlabelled.
        """
        rng = np.random.default_rng([self.seed, ("train", "val").index(split), number])
        size = np.array(self.size)
        background = _clutter(rng, size)
        count = rng.integers(*self.people, endpoint=True)
        heights = np.sort(rng.uniform(*self.height, count)) * size[1]  # The tallest are nearest.
        figures = [Figure.random(rng, height) for height in heights]
        places = _places(rng, heights, size, self.overlap)
        velocities = rng.normal(0, [0.015, 0.002], (count, 2)) * heights[:, None]
        for frame in range(self.frames):
            # People who reach an edge walk back.
            moved = size - abs((places + frame * velocities) % (2 * size) - size)
            yield _frame(background.copy(), figures, moved, frame)


def _clutter(rng: np.random.Generator, size: np.ndarray) -> np.ndarray:
    """Soft colour, with discs, sticks and slabs that resemble heads, limbs and torsos."""
    wash = rng.integers(70, 230, (3, 4, 3), np.uint8)
    canvas = cv2.resize(wash, size.tolist(), interpolation=cv2.INTER_CUBIC)
    for _ in range(rng.integers(10, 25)):
        outline = rng.uniform(0, size) + rng.normal(0, size[1] / 8, (rng.integers(1, 4), 2))
        shape = Part(outline, rng.uniform(0.005, 0.05) * size[1], rng.integers(0, 256, 3).tolist())
        shape.paint(canvas, shape.colour)
    return canvas


def _places(
    rng: np.random.Generator, heights: np.ndarray, size: np.ndarray, overlap: float
) -> np.ndarray:
    """(N, 2) pixel positions of the pelvises."""
    places = np.zeros((len(heights), 2))
    reach = heights[:, None] * [0.3, 0.5]
    for person, height in enumerate(heights):
        margin = np.minimum(0.8 * reach[person], size / 2)
        if person and rng.random() < overlap:
            step = [rng.choice([-1, 1]) * rng.uniform(0.15, 0.35), rng.uniform(-0.15, 0.15)]
            beside = places[rng.integers(person)] + height * np.array(step)
            places[person] = beside.clip(margin, size - margin)
        else:
            tries = rng.uniform(margin, size - margin, (_PLACES_TRIED, 2))
            shared = reach[person] + reach[:person] - abs(tries[:, None] - places[:person])
            places[person] = tries[shared.clip(0).prod(axis=2).sum(axis=1).argmin()]
    return places


def _frame(
    canvas: np.ndarray, figures: list[Figure], places: np.ndarray, frame: int
) -> tuple[np.ndarray, People]:
    count, shape = len(figures), canvas.shape[:2]
    joints, areas = np.zeros((count, len(FIGURE), 2)), np.zeros(count)
    boxes, head_boxes = np.zeros((2, count, 4))
    turned_away = np.zeros((count, len(FIGURE)), bool)
    nearest = np.full(shape, -1, np.int16)
    for person, figure in enumerate(figures):
        origin = np.append(places[person], 0)
        at = {name: point + origin for name, point in figure.points(frame).items()}
        silhouette = np.zeros(shape, np.uint8)
        for part in figure.paint(canvas, at):
            part.paint(silhouette, (1,), grow=0.6)
        joints[person] = [at[joint][:2] for joint in FIGURE.joints]
        x, y, width, height = cv2.boundingRect(silhouette)
        within = np.s_[y : y + height, x : x + width]
        body = silhouette[within] > 0
        nearest[within][body] = person
        boxes[person], areas[person] = (x, y, x + width, y + height), np.count_nonzero(body)
        head_reach = 1.2 * HEAD_RADIUS * figure.height
        head_boxes[person] = [*(at["head"][:2] - head_reach), *(at["head"][:2] + head_reach)]
        turned_away[person, _FACE] = at["nose"][2] <= at["head"][2]

    rows, pixels = np.arange(count), np.rint(joints).astype(int)
    clipped = pixels.clip(0, np.array(shape[::-1]) - 1)
    covered = nearest[clipped[..., 1], clipped[..., 0]] > rows[:, None]
    visibility = np.where(covered | turned_away, 1, 2) * (pixels == clipped).all(axis=2)
    people = People(
        image=np.zeros(count, np.int64),
        joints=joints.round(2) * (visibility > 0)[..., None],
        visibility=visibility.astype(np.uint8),
        boxes=boxes,
        areas=areas,
        crowd=np.zeros(count, bool),
        head_boxes=head_boxes.round(2),
        track_ids=rows,
    )
    return canvas, people[(visibility == 2).any(axis=1)]
