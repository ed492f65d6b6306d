"""The report: one HTML file, Markdown with its pictures, and JSON."""

import base64
import re
from dataclasses import astuple, dataclass
from io import BytesIO
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from posearena.benchmarks import plots
from posearena.benchmarks.results import Comparison
from posearena.files import write_bytes, write_json


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Picture:
    title: str
    file: str
    content: bytes

    @property
    def address(self) -> str:
        kind = self.file.rpartition(".")[2]
        return f"data:image/{kind};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: Table | None = None
    pictures: tuple[Picture, ...] = ()


def write_report(out: Path, comparison: Comparison, gallery: list[tuple[str, np.ndarray]]) -> None:
    sections = [
        _accuracy(comparison),
        _speed(comparison),
        _training(comparison),
        _terms(comparison),
        _examples(gallery),
    ]
    for section in sections:
        for picture in section.pictures:
            write_bytes(out / "report.files" / picture.file, picture.content)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["text"] = markdown_text
    for name in "report.html", "report.md":
        page = templates.get_template(name).render(comparison=comparison, sections=sections)
        write_bytes(out / name, page.encode())
    write_json(out / "report.json", comparison, indent=1)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, also in a table's cell."""
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(text.split()))


def _score(value: float) -> str:
    return f"{value:.1f}" if value >= 0 else "n/a"


def _accuracy(comparison: Comparison) -> Section:
    models = comparison.models
    text = (
        f"Percent, by the {comparison.protocol} protocol, on {comparison.images:,} "
        f"{'generated' if comparison.generated else 'validation'} images that no model was "
        f"trained on, with {comparison.people:,} labelled people."
    )
    rows = [[m.name, m.paradigm, *map(_score, m.table.values())] for m in models]
    table = Table(["Model", "Paradigm", *models[0].table], rows)
    return Section("Accuracy", " ".join([text, *comparison.notes]), table)


def _speed(comparison: Comparison) -> Section:
    text = (
        f"Milliseconds for one image, from pixels in memory to poses, on {comparison.hardware}: "
        f"the mean over {comparison.timed_images} of those images, after a warm-up on each. "
        "A top-down model's detector counts as part of its network."
    )
    rows = [
        [m.name, *(f"{ms:.2f}" for ms in astuple(m.latency_ms)), f"{m.parameters / 1e6:.2f} M"]
        for m in comparison.models
    ]
    table = Table(["Model", "Total", "Prepare", "Network", "Decode", "Parameters"], rows)
    plot = plots.render(plots.accuracy_against_latency, comparison.models)
    return Section(
        "Speed", text, table, (Picture("Accuracy against latency", "latency.png", plot),)
    )


def _training(comparison: Comparison) -> Section:
    models = comparison.models
    text = "Each model is scored with its last weights. The curves chose nothing."
    rows = [
        [m.name, f"{m.train_seconds / 60:.1f}", f"{m.steps:,}", f"{m.samples:,}"] for m in models
    ]
    pictures = (
        Picture("Accuracy", "accuracy.png", plots.render(plots.accuracy_curves, models)),
        Picture("Loss", "loss.png", plots.render(plots.loss_curves, models)),
    )
    return Section("Training", text, Table(["Model", "Minutes", "Steps", "Crops"], rows), pictures)


def _terms(comparison: Comparison) -> Section:
    if comparison.differences:
        rows = [[key, *map(str, each.values())] for key, each in comparison.differences.items()]
        table = Table(["Setting", *(model.name for model in comparison.models)], rows)
        return Section("Terms", "The terms were not equal. These settings differ:", table)
    shared = comparison.models[0].settings
    start = "ImageNet weights" if shared["trunk.pretrained"] else "random weights"
    units = "minutes", "steps", "epochs"
    budget = next(f"{limit:g} {unit}" for unit in units if (limit := shared[f"budget.{unit}"]))
    text = (
        f"Every model had the same trunk ({shared['trunk.name']}, from {shared['init'] or start}), "
        f"data, augmentation, optimiser, input size ({shared['data.input_size']} px) and budget "
        f"({budget} on {shared['hardware']}). One seed was run, so a small lead may be chance."
    )
    return Section("Terms", text)


def _examples(gallery: list[tuple[str, np.ndarray]]) -> Section:
    pictures = []
    for number, (title, column) in enumerate(gallery):
        with BytesIO() as file:
            Image.fromarray(column).save(file, "jpeg", quality=88)
            pictures.append(Picture(title, f"examples-{number}.jpeg", file.getvalue()))
    text = "The same images under each model, from few people to many. Weak poses are not drawn."
    return Section("Examples", text, pictures=tuple(pictures))
