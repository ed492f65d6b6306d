"""What `charts` draws with: axes, marks and a legend. Sizes are in CSS pixels."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

from posearena.leaderboard.tables import one_line

# Each shows both on white paper and on a photograph.
COLOURS = (
    "#f5960a", "#38a0f5", "#f058a5", "#1fc493", "#cfc21a",
    "#9673f0", "#e5483d", "#38c3d8", "#8fb31d", "#b07d56",
)  # fmt: skip
_CORNERS = (12, 0), (4, 45), (3, 0), (4, 0), (3, 180), (5, 0), (3, 90)  # How many, and their turn.
FONT, LONGEST_TEXT = 13, 280
Point = Sequence[float]


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def tag(name: str, markup: str = "", **attributes: str | float) -> str:
    """An element. No attribute holds users' text."""
    values = {k: v if isinstance(v, str) else f"{v:.5g}" for k, v in attributes.items()}
    listed = "".join(f' {key.replace("_", "-")}="{value}"' for key, value in values.items())
    return f"<{name}{listed}>{markup}</{name}>"


def _hint(text: str) -> str:
    return tag("title", "\n".join(escape(one_line(line)) for line in text.split("\n")))


def marker(number: int, x: float, y: float, size: float, hint: str, shown: bool = True) -> str:
    """A model's own shape, in a clear rim that makes it easier to point at."""
    count, turn = _CORNERS[number % len(_CORNERS)]
    angles = (math.radians(turn + 360 * n / count) for n in range(count))
    radius = size * (1 + 1 / count)
    points = _path((x + radius * math.sin(a), y - radius * math.cos(a)) for a in angles)
    paint = {"fill": colour(number), "stroke": colour(number), "fill_opacity": str(int(shown))}
    return tag("polygon", _hint(hint), points=points, **paint, stroke_opacity=0, stroke_width=10)


def text_width(text: str) -> float:
    """A guess on the wide side, since the font is the viewer's."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" or c in "MWmw@" for c in text)
    narrow = sum(c in " .,/-fijlrt" for c in text)
    return min(LONGEST_TEXT, FONT * (0.64 * len(text) + 0.38 * wide - 0.26 * narrow))


def _shortened(text: str) -> str:
    """With its middle left out, if it is too long. Names tend to differ at their ends."""
    short, kept = text, min(len(text) // 2, 40)
    while text_width(short) >= LONGEST_TEXT:
        short, kept = f"{text[:kept]}…{text[-kept:]}", kept - 1
    return short


def _path(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


@dataclass(frozen=True)
class Axis:
    """`low` is the value at the left or at the bottom."""

    label: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def around(cls, label: str, values: Sequence[float]) -> Self:
        """With a margin, except at 0, and about five round ticks: whole ones for whole values."""
        low, high = min(values, default=0), max(values, default=0)
        span = high - low or abs(high) or 1
        low, high = low and low - 0.04 * span, high + 0.06 * span
        power = 10.0 ** math.floor(math.log10(span / 6))
        step = next(n * power for n in (1, 2, 5, 10) if span <= 6.001 * n * power)
        step = max(step, 1) if all(value % 1 == 0 for value in values) else step
        numbers = range(math.ceil(low / step), math.floor(high / step) + 1)
        return cls(label, low, high, {n * step: f"{n * step:,.8g}" for n in numbers})

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class Canvas:
    """Axes of this `height`, with lines across them at the ticks of the axes named in `rules`."""

    def __init__(
        self,
        x: Axis,
        y: Axis,
        height: float = 240,
        width: float = 460,
        left: float | None = None,
        rules: str = "xy",
    ) -> None:
        self.x, self.y, self.width, self.height = x, y, width, height
        self.left = left or 32 + max(map(text_width, y.ticks.values()), default=0)
        self._parts: list[str] = []
        for value, name in x.ticks.items():
            self.line([(value, y.low), (value, y.high)] * ("x" in rules), "#e6e9ef")
            self.text(name, self.at(value, y.low)[0], height + 22)
        for value, name in y.ticks.items():
            self.line([(x.low, value), (x.high, value)] * ("y" in rules), "#e6e9ef")
            self.text(name, self.left - 7, self.at(x.low, value)[1], text_anchor="end")
        self.line([(x.low, y.high), (x.low, y.low), (x.high, y.low)], "#8a93a3")
        self.text(x.label, (self.left + width - 14) / 2, height + 42)
        self.text(y.label, -8 - height / 2, 10, transform="rotate(-90)")

    def at(self, x: float, y: float) -> tuple[float, float]:
        """Where these values lie."""
        across = self.x.share(x) * (self.width - 14 - self.left)
        return self.left + across, 8 + (1 - self.y.share(y)) * self.height

    def path(self, values: Iterable[Point]) -> str:
        return _path(self.at(*point) for point in values)

    def add(self, markup: str) -> None:
        self._parts.append(markup)

    def line(self, values: Sequence[Point], paint: str, **style: str | float) -> None:
        if values:
            self.add(
                tag("polyline", "", points=self.path(values), fill="none", stroke=paint, **style)
            )

    def box(self, corner: Point, opposite: Point, hint: str, **style: str | float) -> None:
        corners = corner, (corner[0], opposite[1]), opposite, (opposite[0], corner[1])
        self.add(tag("polygon", _hint(hint), points=self.path(corners), **style))

    def text(self, text: str, x: float, y: float, **style: str | float) -> None:
        """Centred on a place in pixels."""
        words = escape(_shortened(one_line(text)))
        self.add(tag("text", words, x=x, y=y, dy=".35em", pointer_events="none", **style))

    def file(self, legend: Sequence[tuple[str, int]]) -> bytes:
        """With each name beside the marker of its number, below the axes."""
        x, y = self.width, self.height + 50
        for name, number in legend:
            if x + (width := 34 + text_width(name)) > self.width:
                x, y = 14, y + 20
            self.add(marker(number, x, y, 4.5, name))
            self.text(name, x + 12, y, text_anchor="start")
            x += width
        style = {"font_family": "system-ui, sans-serif", "text_anchor": "middle", "fill": "#3a4456"}
        box = f"0 0 {self.width:g} {y + 14:g}"
        drawn, space = "\n".join(self._parts), "http://www.w3.org/2000/svg"
        return tag("svg", drawn, xmlns=space, viewBox=box, font_size=FONT, **style).encode()
