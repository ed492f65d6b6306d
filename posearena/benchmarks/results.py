"""What a comparison found: the content of `report.json`."""

from dataclasses import dataclass
from typing import Any

from posearena.training.callbacks import Point

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Latency:
    """Mean milliseconds for one image, from pixels in memory to poses. The stages add up to it."""

    total: float
    prepare: float
    network: float
    decode: float


@dataclass(frozen=True)
class ModelResult:
    """One model's scores, in percent, and costs. `settings` has its recipe under dotted keys."""

    name: str
    paradigm: str
    metrics: dict[str, float]
    official: dict[str, float]
    table: dict[str, float]
    latency_ms: Latency
    parameters: int
    train_seconds: float
    steps: int
    samples: int
    settings: dict[str, Any]
    history: list[Point]


@dataclass(frozen=True)
class Comparison:
    """Models that were scored on the same images, and timed on the same machine.

    Attributes:
        generated: Whether the data is generated scenes.
        differences: Each setting that not all models share, with every model's value.
    """

    title: str
    finding: str
    protocol: str
    generated: bool
    images: int
    people: int
    sigmas: dict[str, float]
    hardware: str
    timed_images: int
    differences: dict[str, dict[str, Any]]
    notes: list[str]
    models: list[ModelResult]
    format_version: int = FORMAT_VERSION


def differences(models: list[ModelResult]) -> dict[str, dict[str, Any]]:
    """The settings that make a comparison unequal. A paradigm's own are not among them."""
    keys = {key: None for model in models for key in model.settings if not key.startswith("model.")}
    values = {key: {model.name: model.settings.get(key) for model in models} for key in keys}
    return {key: each for key, each in values.items() if len(set(map(repr, each.values()))) > 1}


def finding(models: list[ModelResult]) -> str:
    """The result in a sentence or two."""
    best, *others = sorted(models, key=lambda model: -model.metrics["ap"])
    fastest = min(models, key=lambda model: model.latency_ms.total)
    accuracy, latency = f"{best.metrics['ap']:.1f} AP", f"{fastest.latency_ms.total:.1f} ms"
    if not others:
        return f"{best.name} scores {accuracy}, at {latency} an image."
    if lead := round(best.metrics["ap"] - others[0].metrics["ap"], 1):
        opening = f"{best.name} scores highest: {accuracy}, {lead} above {others[0].name}."
    else:
        opening = f"{best.name} and {others[0].name} share the highest score, {accuracy}."
    return f"{opening} {fastest.name} is the fastest, at {latency} an image."
