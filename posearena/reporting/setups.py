"""The sections on how each network was run, and on how well it counts people."""

from typing import Any

from posearena.benchmarks.results import Comparison, ModelResult, Setup
from posearena.leaderboard.pages import Picture, Pictures, Section, Table, figure
from posearena.reporting.finding import apart_last, entry_label
from posearena.reporting.plots import Plots

NOTHING = "none"


def setups(comparison: Comparison) -> Section | str:
    if not (known := {model.name: model.setup for model in comparison.models if model.setup}):
        return "How a result file was made is not known."
    rows = [_row(model, model.setup) for model in comparison.models if model.setup]
    table = Table(["Model", "Network", "Runtime", "Testing", "Refiner", "Boxes", "Box AP"], rows, 6)
    text = "How each network was run. Entries of one network share its weights."
    if all(name == setup.model for name, setup in known.items()):
        table, text = table.without("Network"), "How each network was run."
    first, *others = {setup.runtime for setup in known.values()}
    if not others:
        table, text = table.without("Runtime"), f"{text} The runtime was {first}."
    if tuned := sorted({key for setup in known.values() for key in setup.tuned}):
        text += f" Where it was tuned, {' and '.join(tuned)} was chosen on training pictures."
    if not any(setup.refiner for setup in known.values()):
        table = table.without("Refiner")
    if all(setup.box_ap is None for setup in known.values()):
        table = table.without("Box AP")
    if any(setup.boxes for setup in known.values()):
        text += " A top-down model finds a pose in each box. For any other, boxes filter its poses."
    else:
        table = table.without("Boxes")
    return Section("Testing", [text, table])


def _row(model: ModelResult, setup: Setup) -> list[str]:
    untaken = "".join(f"; tracked without {step}" for step in setup.untaken)
    steps = _testing(setup.testing) + untaken, setup.refiner or NOTHING, _boxes(model, setup)
    return [model.name, setup.model, setup.runtime, *steps, figure(setup.box_ap)]


def _testing(settings: dict[str, Any]) -> str:
    words = []
    for key, value in (settings | settings.get("decoding", {})).items():
        if key != "decoding":
            shown = " ".join(f"{n:g}" for n in value) if key == "scales" else str(value).lower()
            words.append(key.replace("_", " ") + f" {shown}" * (value is not True))
    return "; ".join(words) or "one pass"


def _boxes(model: ModelResult, setup: Setup) -> str:
    if setup.boxes is None:
        return "its own" if model.paradigm == "top-down" else NOTHING
    source = setup.box_source or "the true boxes"
    return source + " (untimed)" * setup.untimed


def counting(comparison: Comparison) -> Section | str:
    known = {model.name: model.counting for model in comparison.models if model.counting}
    if not known:
        return comparison.worded("{Nouns} are not counted where a model is told of each one.")
    text = comparison.worded(
        "The number of poses that reach a model's threshold, against the number of annotated "
        "{nouns}. A trained model has its own, chosen on its training pictures."
    )
    if any(model.has_true_boxes for model in comparison.models):
        text += " An entry that had the true boxes was told the number, and is left out."
    if any(model.setup is None for model in comparison.models):
        text += " A result file does not say which suits it; --min-score sets one for all entries."
    rows = [
        [entry_label(m), figure(m.min_score, 2), figure(c.exact), figure(c.squared_error, 3)]
        for m in apart_last(comparison.models)
        if (c := m.counting)
    ]
    table = Table(["Model", "Threshold", "Counted right, %", "Mean squared error"], rows)
    pictures = [
        Picture(name, f"counting-{number}.svg", Plots.confusion(each.confusion))
        for number, (name, each) in enumerate(known.items())
    ]
    title = comparison.worded("Counting {nouns}")
    return Section(title, [text, table, Pictures(pictures, small=True)])
