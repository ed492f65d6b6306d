"""The sections that say why: the kinds of error, and crowds and size."""

from statistics import linear_regression

from posearena.benchmarks.finding import ERROR_KINDS, listed
from posearena.benchmarks.report.plots import Plots
from posearena.benchmarks.results import Comparison
from posearena.leaderboard.display import metric_label
from posearena.leaderboard.pages import Block, Picture, Pictures, Section, Table, counted, figure
from posearena.metrics.error_kinds import Loss


def errors(comparison: Comparison) -> Section:
    models, label = comparison.models, metric_label(comparison.metric)
    names = [model.name for model in models]
    text = (
        f"The {label} that each kind of error costs, and in brackets how many poses, joints or "
        "people have it. The kinds are repaired in this order, so the costs add up to what a "
        "model lacks of 100."
    )
    meanings = (
        "Ranking is scoring worse poses above better ones. An inverted joint is on the other side "
        "of the body, a swapped one is on someone else, and a missed one is absent or anywhere "
        "else. A joint with jitter is near the right place."
    )
    if any(round(loss.cost, 1) < 0 for model in models for loss in model.errors.values()):
        text += " A cost is negative where an error helped, as a second try at one person can."
    if "extra_joints" in models[0].errors:
        meanings += " An extra joint is one that the truth does not label."
    rows = [
        [ERROR_KINDS[kind], *(_loss(m.errors[kind]) for m in models)] for kind in models[0].errors
    ]
    plot = Picture(f"{label} lost to each kind of error", "errors.png", Plots(comparison).errors())
    blocks: list[Block] = [text, Table(["Error", *names], rows), meanings, Pictures([plot])]
    return Section("Errors", [*blocks, *_ceilings(comparison), *_joints(comparison)])


def _loss(loss: Loss) -> str:
    return figure(loss.cost) + ("" if loss.count is None else f" ({loss.count:,})")


def _ceilings(comparison: Comparison) -> list[Block]:
    ceilings = {model.name: model.ceiling for model in comparison.models if model.ceiling}
    if not ceilings:
        return ["The decoders' ceilings are left out: they need the models themselves."]
    images = counted(next(iter(ceilings.values())).images, "image")
    text = (
        f"A decoder's ceiling is its {metric_label(comparison.metric)} on the targets of the true "
        f"poses, as if the network were perfect. Both columns are for the same {images}."
    )
    rows = [[name, figure(each.model), figure(each.decoder)] for name, each in ceilings.items()]
    return [text, Table(["Model", "Reached", "Ceiling"], rows)]


def _joints(comparison: Comparison) -> list[Block]:
    models, sigmas = comparison.models, comparison.sigmas
    rows = [
        [joint.replace("_", " "), *(figure(model.joint_accuracy[joint]) for model in models)]
        + ([figure(sigmas[joint], 3)] if sigmas else [])
        for joint in models[0].joint_accuracy
    ]
    reach = "with a keypoint similarity of 0.5 or more" if sigmas else "within the protocol's reach"
    text = f"The percentage of labelled joints that are found on the right person, {reach}."
    header = ["Joint", *(model.name for model in models), *["OKS sigma"] * bool(sigmas)]
    return [text, Table(header, rows)]


def crowds(comparison: Comparison) -> Section:
    plots, label = Plots(comparison), metric_label(comparison.metric)
    size = "Square root of a person's area" if comparison.sigmas else "Head size"
    measures = {
        "people": ("people per image", "People in the image"),
        "overlap": ("overlap", "A person's highest IoU with another"),
        "size": ("person size", f"{size}, px"),
    }
    pictures = [
        Picture(f"{label} against {what}", f"{key}.png", plots.accuracy_by(key, axis))
        for key, (what, axis) in measures.items()
        if key in comparison.bands
    ]
    blocks: list[Block] = []
    if pictures:
        blocks.append(
            "Labelled people are sorted into bands, and each point is one band. A false pose "
            "counts in the band of the nearest person. Shading is the 95% interval."
        )
    if slopes := _slopes(comparison):
        title = "Median latency against people per image"
        pictures.insert(
            "people" in comparison.bands,
            Picture(title, "crowd-latency.png", plots.latency_by_people()),
        )
        blocks.append(f"By a straight-line fit, each further person adds {listed(slopes)}.")
    blocks += [Pictures(pictures[start : start + 2]) for start in range(0, len(pictures), 2)]
    if missing := [what for key, (what, _) in measures.items() if key not in comparison.bands]:
        blocks.append(
            f"Left out, since too few people differ in it: {label} against {listed(missing)}."
        )
    return Section("Crowds and size", blocks)


def _slopes(comparison: Comparison) -> list[str]:
    curves = {model.name: model.costs.ms_by_people for model in comparison.models if model.costs}
    return [
        f"{figure(linear_regression(list(ms), list(ms.values())).slope, 2)} ms to {name}"
        for name, ms in curves.items()
        if len(ms) > 2
    ]
