"""The report's plots, as SVG files. A model has one colour and one marker in all of them."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from posearena.benchmarks.results import Comparison, ModelResult
from posearena.leaderboard import charts
from posearena.leaderboard.sections import metric_label
from posearena.reporting.finding import ERROR_KINDS


class Plots:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.label = comparison, metric_label(comparison.metric)
        self.timed = [model for model in comparison.models if model.costs]

    def accuracy_by(self, measure: str, title: str) -> bytes:
        """A point for each band, at the mean of its measure, within a shaded 95% interval."""
        means = [band.mean for band in self.comparison.bands[measure]]
        series = [
            self._series(model, means, *zip(*map(astuple, model.slices[measure]), strict=True))
            for model in self.comparison.models
        ]
        return charts.lines(series, self.comparison.worded(title), self.label)

    def latency_by_people(self) -> bytes:
        series = [
            self._series(model, *zip(*model.costs.ms_by_people.items(), strict=True))
            for model in self.comparison.models
            if model.costs
        ]
        return charts.lines(series, self.comparison.worded("{Nouns} in the image"), "Milliseconds")

    def accuracy_against_latency(self) -> bytes:
        points = [(model, model.median_ms.value, model.mean_score) for model in self.timed]
        series = [self._series(model, [ms], [score]) for model, ms, score in points]
        front = [(ms, score) for model, ms, score in points if model.pareto]
        hollow = [
            # The other seeds are taken to lose as much as the first.
            self._series(model, [own.median_ms], [score + own.score - model.score.value])
            for model, _, score in points
            if (own := model.unflipped)
        ]
        hollow = [replace(each, name=f"{each.name}, with no flip test") for each in hollow]
        return charts.scatter(series, "Median milliseconds per image", self.label, front, hollow)

    def errors(self) -> bytes:
        models = self.comparison.models
        kinds = [self.comparison.worded(ERROR_KINDS[kind]) for kind in models[0].errors]
        costs = {model.name: [loss.cost for loss in model.errors.values()] for model in models}
        return charts.bars(kinds, {**costs}, f"{self.label} lost")

    def curves(self, models: list[ModelResult], field: str, title: str) -> bytes:
        """One field of the points of each model's history."""
        series = []
        for model in models:
            for dataset, history in model.curves.items():
                points = [point for point in history if getattr(point, field) is not None]
                minutes = [point.seconds / 60 for point in points]
                own = self._series(model, minutes, [getattr(p, field) for p in points])
                named = f"{model.name}, on {dataset}" if len(model.curves) > 1 else model.name
                series.append(replace(own, name=named))
        return charts.lines(series, "Minutes of training", title, marks=field != "loss")

    @staticmethod
    def confusion(images: list[list[int]]) -> bytes:
        """Images by true and found count. The shade is the share of its row."""
        return charts.confusion(np.array(images), "Found", "Annotated")

    def _series(self, model: ModelResult, *values: Sequence[float]) -> charts.Series:
        number = [each.name for each in self.comparison.models].index(model.name)
        return charts.Series(model.name, number, *values)
