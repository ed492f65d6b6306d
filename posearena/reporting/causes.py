"""The sections that say why: kinds of error, crowds and size, ceilings and joints."""

from posearena.benchmarks.results import Comparison
from posearena.leaderboard.pages import Block, Picture, Pictures, Section, Table, figure
from posearena.leaderboard.sections import metric_label
from posearena.leaderboard.tables import Cell, Link
from posearena.metrics import protocol_named
from posearena.metrics.error_kinds import Loss
from posearena.reporting.failures import failures_address
from posearena.reporting.finding import ERROR_KINDS, interval, listed
from posearena.reporting.plots import Plots
from posearena.wording import counted

BANDS = (
    "Labelled {nouns} are sorted into bands, and each point is one band. A false pose counts in "
    "the band of the nearest {noun}. Shading is the 95% interval."
)


def errors(comparison: Comparison) -> Section:
    models, label = comparison.models, metric_label(comparison.metric)
    names = [model.name for model in models]
    text = f"The {label} that each kind of error costs, and in brackets how many poses, joints or "
    text += comparison.worded(
        "{nouns} have it. The kinds are repaired in this order, so the costs add up to what a "
        "model lacks of 100."
    )
    meanings = comparison.worded(
        "Ranking is scoring worse poses above better ones. An inverted joint is on the other side "
        "of the body, a swapped one is on another {noun}, and a missed one is absent or anywhere "
        "else. A joint with jitter is near the right place."
    )
    if any(round(loss.cost, 1) < 0 for model in models for loss in model.errors.values()):
        text += " A cost is negative where an error helped, "
        text += comparison.worded("as a second try at one {noun} can.")
    if comparison.sigmas:
        meanings += " Nearness is by the OKS sigmas."
    if "extra_joints" in models[0].errors:
        meanings += " An extra joint is one that the truth does not label."
    rows = [
        [
            comparison.worded(ERROR_KINDS[kind]),
            *(_loss(m.errors[kind], kind, n) for n, m in enumerate(models)),
        ]
        for kind in models[0].errors
    ]
    plot = Picture(f"{label} lost to each kind of error", "errors.svg", Plots(comparison).errors())
    return Section("Errors", [text, Table(["Error", *names], rows), meanings, Pictures([plot])])


def _loss(loss: Loss, kind: str, model: int) -> Cell:
    text = figure(loss.cost) + ("" if loss.count is None else f" ({loss.count:,})")
    return Link(text, failures_address(kind=kind, model=model)) if loss.count else text


def ceilings(comparison: Comparison) -> Section | str:
    known = {model.name: model.ceiling for model in comparison.models if model.ceiling}
    if not known:
        return "Decoder ceilings need the models themselves."
    images = counted(next(iter(known.values())).images, "image")
    text = (
        f"The {metric_label(comparison.metric)} of each decoder on the targets of the true poses, "
        "as if the network and any detector were perfect, beside what the model reached. Both are "
        f"for the same {images}."
    )
    rows = [[name, figure(each.decoder), figure(each.model)] for name, each in known.items()]
    return Section("Decoder ceilings", [text, Table(["Model", "Ceiling", "Reached"], rows)])


def joints(comparison: Comparison) -> Section:
    models, sigmas = comparison.models, comparison.sigmas
    rows = [
        [joint.replace("_", " "), *(figure(model.joint_accuracy[joint]) for model in models)]
        + ([figure(sigmas[joint], 3)] if sigmas else [])
        for joint in models[0].joint_accuracy
    ]
    reach = "with a keypoint similarity of 0.5 or more" if sigmas else "within the protocol's reach"
    body = comparison.category
    text = f"The percentage of labelled joints that are found on the right {body}, {reach}."
    header = ["Joint", *(model.name for model in models), *["OKS sigma"] * bool(sigmas)]
    return Section("Joints", [text, Table(header, rows)])


def crowds(comparison: Comparison) -> Section | str:
    plots, label = Plots(comparison), metric_label(comparison.metric)
    size = protocol_named(comparison.protocol).size_name
    measures = {
        "people": (comparison.worded("{nouns} per image"), "{Nouns} in the image"),
        "overlap": ("overlap", "Highest IoU with another {noun}"),
        "size": (comparison.worded("{noun} size"), f"{size}, px"),
    }
    pictures = [
        Picture(f"{label} against {what}", f"{key}.svg", plots.accuracy_by(key, axis))
        for key, (what, axis) in measures.items()
        if key in comparison.bands
    ]
    sentences = [comparison.worded(BANDS)] if pictures else []
    if missing := [what for key, (what, _) in measures.items() if key not in comparison.bands]:
        sentences.append(f"There is too little variety to plot {label} against {listed(missing)}.")
    if slopes := _slopes(comparison):
        title = comparison.worded("Median latency against {nouns} per image")
        pictures.insert(1, Picture(title, "crowd-latency.svg", plots.latency_by_people()))
    if not pictures:
        return sentences[0]
    rows = [Pictures(pictures[start : start + 2]) for start in range(0, len(pictures), 2)]
    return Section("Crowds and size", [" ".join(sentences), *rows, *slopes])


def _slopes(comparison: Comparison) -> list[Block]:
    rows = [
        [model.name, figure(slope.value, 2), interval(slope, 2)]
        for model in comparison.models
        if model.costs and (slope := model.costs.ms_per_person)
    ]
    body = comparison.category
    text = f"The milliseconds that each further {body} adds, by a straight-line fit."
    return [text, Table(["Model", f"Per {body}", "95% interval"], rows)] if rows else []
