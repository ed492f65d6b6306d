"""The report's plots. A model has one colour in all of them."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from posearena.benchmarks.results import ModelResult

STYLE: Any = {
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "text.parse_math": False,  # A model's name is text, dollar signs included.
}


def render(plot: Callable[[Any, list[ModelResult]], None], models: list[ModelResult]) -> bytes:
    """One plot as a PNG file."""
    with matplotlib.rc_context(STYLE), BytesIO() as file:
        figure = Figure((5.2, 3.6), dpi=150, layout="constrained")
        plot(figure.subplots(), models)
        figure.savefig(file, format="png")
        return file.getvalue()


def accuracy_against_latency(axes: Any, models: list[ModelResult]) -> None:
    points = [axes.scatter(m.latency_ms.total, m.metrics["ap"], s=70) for m in models]
    axes.legend(points, [model.name for model in models])
    axes.set(xlabel="Milliseconds per image", ylabel="AP")
    axes.set_xlim(0, 1.15 * max(model.latency_ms.total for model in models))
    axes.set_ylim(0, max(1, *(1.15 * model.metrics["ap"] for model in models)))


def accuracy_curves(axes: Any, models: list[ModelResult]) -> None:
    _curves(axes, models, "ap", marker="o")
    axes.set(ylabel="AP on a sample of the validation images", ylim=(0, None))


def loss_curves(axes: Any, models: list[ModelResult]) -> None:
    _curves(axes, models, "loss")
    axes.set(ylabel="Training loss (each model's own)", ylim=(0, None))


def _curves(axes: Any, models: list[ModelResult], field: str, **style: Any) -> None:
    lines = []
    for model in models:
        points = [point for point in model.history if getattr(point, field) is not None]
        minutes = [point.seconds / 60 for point in points]
        lines += axes.plot(minutes, [getattr(point, field) for point in points], **style)
    axes.legend(lines, [model.name for model in models])
    axes.set(xlabel="Minutes of training", xlim=(0, None))
