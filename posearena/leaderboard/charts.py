"""Plots as SVG files, for a `Picture`. Each mark says its values on hover.

Text is left to the viewer's fonts, so a name shows in any script, and can be edited for a paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from math import inf, isfinite

import numpy as np

from posearena.leaderboard.pages import figure
from posearena.leaderboard.svg import Axis, Canvas, colour, marker, tag, text_width


@dataclass(frozen=True)
class Series:
    """One model's points. Those that are NaN are left out.

    Attributes:
        number: Chooses the colour and the marker.
        low, high: The interval around each `y`, if there is one.
    """

    name: str
    number: int
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()

    def points(self) -> list[tuple[float, float, float, float]]:
        """x, y, low and high. Without an interval, the last two are y."""
        bounds = zip(self.low, self.high, strict=True) if len(self.low) else repeat((inf, inf))
        return [
            (float(x), float(y), *((low, high) if isfinite(low + high) else (y, y)))
            for x, y, (low, high) in zip(self.x, self.y, bounds, strict=False)
            if isfinite(x + y)
        ]


def lines(series: Sequence[Series], x_label: str, y_label: str, marks: bool = True) -> bytes:
    """Intervals are shaded. Without `marks`, a point shows only on hover."""
    canvas = _framed(series, x_label, y_label, from_zero=False)
    for each in series:
        points, paint = each.points(), colour(each.number)
        band = [(x, high) for x, _, _, high in points] + [(p[0], p[2]) for p in points[::-1]]
        if len(each.low):
            canvas.add(tag("polygon", points=canvas.path(band), fill=paint, opacity=0.14))
        canvas.line([point[:2] for point in points], paint, stroke_width=2)
    _mark(canvas, series, size=3.6, shown=marks)
    return canvas.file([(each.name, each.number) for each in series])


def scatter(
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    front: Sequence[Sequence[float]] = (),
    hollow: Sequence[Series] = (),
) -> bytes:
    """Intervals are whiskers. Dashed steps join the (x, y) points of a Pareto `front`.

    A line leads from each of `hollow` to the series of the same number.
    """
    canvas = _framed([*series, *hollow], x_label, y_label, from_zero=True)
    if corners := sorted(map(tuple, front)):
        ends = [x for x, _ in corners[1:]] + [canvas.x.high]
        steps = [p for (x, y), end in zip(corners, ends, strict=True) for p in ((x, y), (end, y))]
        canvas.line(steps, "#8a93a3", stroke_dasharray="5 4")
    for each in series:
        for x, _, low, high in each.points():
            canvas.line([(x, low), (x, high)], colour(each.number), stroke_width=1.5)
    for each in hollow:
        paint, twins = colour(each.number), (s for s in series if s.number == each.number)
        both = [point[:2] for own in (each, *twins) for point in own.points()]
        canvas.line(both, paint, stroke_width=1, opacity=0.5)
        for x, y in both[: len(each.points())]:
            across, down = canvas.at(x, y)
            canvas.add(tag("circle", cx=across, cy=down, r=4.5, fill="#fff", stroke=paint))
    _mark(canvas, hollow, size=4, shown=False)
    _mark(canvas, series, size=6)
    return canvas.file([(each.name, each.number) for each in series])


def bars(groups: Sequence[str], values: dict[str, Sequence[float]], label: str) -> bytes:
    """For each group, a bar of each name in `values`. Names get their colours in order."""
    costs = np.nan_to_num(list(values.values()))
    x = Axis.around(label, [0, *costs.flat])
    y = Axis("", len(groups) - 0.5, -0.5, dict(enumerate(groups)))
    height = len(groups) * max(28, 7 * len(values))
    canvas = Canvas(x, y, height, left=14 + max(map(text_width, groups)), rules="x")
    thickness = 0.76 / len(values)
    for (number, group), cost in np.ndenumerate(costs):
        top, name = group - 0.38 + number * thickness, list(values)[number]
        hint = f"{name}\n{groups[group]}: {figure(cost)} {label}"
        canvas.box((0, top), (cost, top + thickness), hint, fill=colour(number))
    return canvas.file([(name, number) for number, name in enumerate(values)])


def confusion(counts: np.ndarray, x_label: str, y_label: str) -> bytes:
    """(R, C) counts, shaded by their share of the row. The last column holds all higher ones."""
    shares, (rows, columns) = counts / counts.sum(axis=1, keepdims=True).clip(1), counts.shape
    step, names = -(-columns // 8), [*map(str, range(columns - 1)), f"{columns - 1}+"]
    across = {n: names[n] for n in [*range(0, columns - step, step), columns - 1]}
    x = Axis(x_label, -0.5, columns - 0.5, {**across})
    y = Axis(y_label, rows - 0.5, -0.5, {n: str(n) for n in range(0, rows, step)})
    canvas = Canvas(x, y, height=220, width=300, rules="")
    for row, column in np.argwhere(counts).tolist():
        count, share = int(counts[row, column]), shares[row, column]
        hint = f"{y_label} {row}, {x_label.lower()} {names[column]}: {figure(count)}"
        corners = (column - 0.5, row - 0.5), (column + 0.5, row + 0.5)
        canvas.box(*corners, hint, fill="#1668b8", fill_opacity=0.06 + 0.94 * share)
        size = min(13.0, 380 / columns / max(2, len(str(count))), 220 / rows)
        ink = "#fff" if share > 0.6 else "#1c2330"
        canvas.text(str(count), *canvas.at(column, row), font_size=size, fill=ink)
    return canvas.file([])


def _framed(series: Sequence[Series], x_label: str, y_label: str, from_zero: bool) -> Canvas:
    """`y` always starts from 0, so that a small gap looks small."""
    points = np.reshape([point for each in series for point in each.points()], (-1, 4))
    x = Axis.around(x_label, [*points[:, 0], *[0] * from_zero])
    return Canvas(x, Axis.around(y_label, [0, *points[:, 1:].flat]))


def _mark(canvas: Canvas, series: Sequence[Series], size: float, shown: bool = True) -> None:
    for each in series:
        for x, y, low, high in each.points():
            spread = f" ({_value(low)} to {_value(high)})" * (low != high)
            values = f"{canvas.y.label}: {_value(y)}{spread}\n{canvas.x.label}: {_value(x)}"
            mark = marker(each.number, *canvas.at(x, y), size, f"{each.name}\n{values}", shown)
            canvas.add(mark)


def _value(number: float) -> str:
    return f"{number:z,.1f}" if abs(number) >= 10 else f"{number:z.3g}"
