"""The report's plots, as PNG files. A model has one colour and one marker in all of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from posearena.benchmarks.results import Comparison, ModelResult
from posearena.leaderboard.display import metric_label
from posearena.reporting.finding import ERROR_KINDS

STYLE: Any = {
    "font.size": 12,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "text.parse_math": False,  # A model's name is text, dollar signs included.
}
MARKERS = "os^Dv<>PX"
LEGEND_WIDTH, LONGEST_NOUN = 46, 20  # Characters.


def _fits(noun: str) -> bool:
    """Whether an axis has room for it, and the font its letters."""
    letters = get_font(findfont(FontProperties())).get_charmap()
    return len(noun) <= LONGEST_NOUN and all(ord(letter) in letters for letter in noun)


class Plots:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.label = comparison, metric_label(comparison.metric)
        self.timed = [model for model in comparison.models if model.costs]
        legible = comparison if _fits(comparison.category) else replace(comparison, category="body")
        self._worded = legible.worded
        self._styles: dict[str, dict[str, Any]] = {
            model.name: {"color": f"C{n}", "marker": MARKERS[n % len(MARKERS)], "markersize": 5}
            for n, model in enumerate(comparison.models)
        }

    def accuracy_by(self, measure: str, title: str) -> bytes:
        """A point for each band, at the mean of its measure, within a shaded 95% interval."""
        means = [band.mean for band in self.comparison.bands[measure]]
        with self._axes(self.comparison.models) as (axes, file):
            for model in self.comparison.models:
                value, low, high = zip(*map(astuple, model.slices[measure]), strict=True)
                style = self._styles[model.name]
                axes.plot(means, value, **style)
                axes.fill_between(means, low, high, color=style["color"], alpha=0.15, linewidth=0)
            axes.set(xlabel=self._worded(title), ylabel=self.label)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=measure != "overlap"))
        return file.getvalue()

    def latency_by_people(self) -> bytes:
        with self._axes(self.timed) as (axes, file):
            for model in self.timed:
                assert model.costs
                people, latency = zip(*model.costs.ms_by_people.items(), strict=True)
                axes.plot(people, latency, **self._styles[model.name])
            axes.set(xlabel=self._worded("{Nouns} in the image"), ylabel="Milliseconds")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        return file.getvalue()

    def accuracy_against_latency(self) -> bytes:
        points = np.array([(model.latency_ms.total, model.mean_score) for model in self.timed])
        right, top = 1.15 * points.max(axis=0).clip(0.1)
        with self._axes(self.timed) as (axes, file):
            front = sorted(points[[bool(model.pareto) for model in self.timed]].tolist())
            steps = zip(*front, (right, front[-1][1]), strict=True)
            axes.step(*steps, where="post", color="grey", linestyle="--", linewidth=1)
            for model, point in zip(self.timed, points, strict=True):
                axes.plot(*point, **self._styles[model.name] | {"markersize": 9})
            axes.set(xlabel="Mean milliseconds per image", ylabel=self.label)
            axes.set(xlim=(0, right), ylim=(0, min(top, 104)))
        return file.getvalue()

    def errors(self) -> bytes:
        models = self.comparison.models
        kinds, thickness = list(models[0].errors), 0.8 / len(models)
        with self._axes(models) as (axes, file):
            for n, model in enumerate(models):
                places = np.arange(len(kinds)) - 0.4 + (n + 0.5) * thickness
                costs = [model.errors[kind].cost for kind in kinds]
                axes.barh(places, costs, thickness, color=self._styles[model.name]["color"])
            axes.set_yticks(range(len(kinds)), [self._worded(ERROR_KINDS[kind]) for kind in kinds])
            axes.set(xlabel=f"{self.label} lost", ylim=(len(kinds) - 0.5, -0.5))
            axes.grid(False, axis="y")
        return file.getvalue()

    def curves(self, models: list[ModelResult], field: str, title: str) -> bytes:
        """One field of the points of each model's history."""
        with self._axes(models) as (axes, file):
            for model in models:
                points = [point for point in model.history if getattr(point, field) is not None]
                style = self._styles[model.name] | ({"marker": ""} if field == "loss" else {})
                minutes = [point.seconds / 60 for point in points]
                axes.plot(minutes, [getattr(point, field) for point in points], **style)
            axes.set(xlabel="Minutes of training", ylabel=title, xlim=(0, None))
        return file.getvalue()

    @staticmethod
    def confusion(images: list[list[int]]) -> bytes:
        """Images by true and found count. The shade is the share of its row."""
        counts = np.array(images)
        shares, (rows, columns) = counts / counts.sum(axis=1, keepdims=True).clip(1), counts.shape
        with matplotlib.rc_context(STYLE | {"axes.grid": False}):
            figure, file = Figure((3.6, 3.1), dpi=120), BytesIO()
            axes = figure.add_axes((0.18, 0.18, 0.8, 0.8))
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            for row, column in np.argwhere(counts):
                colour = "white" if shares[row, column] > 0.55 else "black"
                style: Any = {"ha": "center", "va": "center", "size": min(11, 110 / columns)}
                axes.text(column, row, str(counts[row, column]), color=colour, **style)
            step = -(-columns // 8)
            ticks = [*range(0, columns - step, step), columns - 1]
            axes.set_xticks(ticks, [*map(str, ticks[:-1]), f"{columns - 1}+"])
            axes.set(xlabel="Found", ylabel="Annotated", yticks=range(0, rows, step))
            figure.savefig(file, format="png")
        return file.getvalue()

    @contextmanager
    def _axes(self, models: list[ModelResult]) -> Iterator[tuple[Any, BytesIO]]:
        """Axes to draw on, and the file that holds them afterwards.

        The legend is boxed, and outside the axes, where it cannot pass for data.
        """
        names = [m.name if len(m.name) <= 40 else f"{m.name[:25]}…{m.name[-14:]}" for m in models]
        columns = max(1, LEGEND_WIDTH // (max(map(len, names)) + 6))
        height = 3.4 + 0.25 * -(-len(names) // columns)
        with matplotlib.rc_context(STYLE):
            figure, file = Figure((5.2, height), dpi=150, layout="constrained"), BytesIO()
            yield (axes := figure.subplots()), file
            if axes.get_autoscaley_on():  # From 0, so that a small gap looks small.
                axes.set_ylim(0, 1.06 * max(axes.dataLim.ymax, 0.1))
            keys = [Line2D([], [], **self._styles[model.name]) for model in models]
            figure.legend(keys, names, loc="outside lower center", ncols=columns, fontsize=11)
            figure.savefig(file, format="png")
