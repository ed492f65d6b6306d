"""The sections that say who wins: accuracy and tracking."""

from statistics import stdev

from posearena.benchmarks.results import Comparison, Gap, with_tracker
from posearena.benchmarks.tracks import OWN_IDS
from posearena.leaderboard.display import metric_label
from posearena.leaderboard.pages import UNKNOWN, Block, Section, Table, counted, figure
from posearena.metrics import protocol_named
from posearena.metrics.heads import KIT_NOTE
from posearena.reporting.finding import interval, labelled_bodies, printed_gap

MOST_PAIRED = 6  # Models. report.json has every pair of any number.


def summary(comparison: Comparison) -> Table:
    """For the terminal."""
    rows = [[m.name, figure(m.mean_score), figure(m.latency_ms.total)] for m in comparison.models]
    table = Table(["", metric_label(comparison.metric), "ms/image"], rows)
    return table if comparison.bench else table.without("ms/image")


def accuracy(comparison: Comparison) -> Section:
    models, label = comparison.models, metric_label(comparison.metric)
    columns = [column for column in models[0].table if column != label]
    rows = [
        [m.name, m.paradigm or UNKNOWN, figure(m.score.value), interval(m.score)]
        + [figure(m.table[column]) for column in columns]
        for m in models
    ]
    table = Table(["Model", "Paradigm", label, "95% interval", *columns], rows, text_columns=2)
    if not any(model.paradigm for model in models):
        table = table.without("Paradigm")
    # The keys that this note names are not on the page.
    notes = [note.replace(KIT_NOTE, "Total differs because the kit") for note in comparison.notes]
    blocks: list[Block] = [_basis(comparison), table, *notes, *_seeds(comparison)]
    if comparison.gaps:
        pairs, gaps = "Each pair", comparison.gaps
        if len(models) > MOST_PAIRED:
            pairs, gaps = "The best against each other", gaps[: len(models) - 1]
        text = f"{pairs}, on the same resamples. A gap is clear if its interval stays above 0. "
        if any(model.seeds for model in models):
            text += "Where a model has several seeds, the interval also allows for their spread."
        else:
            text += "The intervals do not allow for luck in training; that takes several seeds."
        blocks += [text, _gaps(gaps, {m.name: m.mean_score for m in models})]
    return Section("Accuracy", blocks)


def _basis(comparison: Comparison) -> str:
    images = counted(comparison.images, "generated image" if comparison.generated else "image")
    people, unit = labelled_bodies(comparison.people, comparison), comparison.resampled
    text = f"Percent, by the {comparison.protocol} protocol, on {images} with {people}. "
    if comparison.units > 1:
        text += f"The intervals come from resampling the {counted(comparison.units, unit)}."
    else:
        text += f"There are no intervals, since they need more than one {unit}."
    return f"{text} {protocol_named(comparison.protocol).table_note}".rstrip()


def _seeds(comparison: Comparison) -> list[Block]:
    if not (models := [model for model in comparison.models if model.seeds]):
        return []
    seeds = list({seed: None for model in models for seed in model.seeds})
    rows = [
        [m.name, figure(m.mean_score), figure(stdev(m.seeds.values()))]
        + [figure(m.seeds.get(seed)) for seed in seeds]
        for m in models
    ]
    text = (
        f"{metric_label(comparison.metric)} with each seed. The finding, the gaps below and the "
        f"Pareto front use the means. All else in this report describes seed {seeds[0]}."
    )
    header = ["Model", "Mean", "Standard deviation", *(f"Seed {seed}" for seed in seeds)]
    return [text, Table(header, rows)]


def _gaps(gaps: list[Gap], scores: dict[str, float]) -> Table:
    rows = [
        [
            f"{gap.leader} vs {gap.rival}",
            printed_gap(scores[gap.leader], scores[gap.rival]),
            interval(gap.points),
            "yes" if gap.clear else "no",
        ]
        for gap in gaps
    ]
    return Table(["Pair", "Gap", "95% interval", "Clear"], rows)


def tracking(comparison: Comparison) -> Section | str:
    results = {
        with_tracker(model.name, tracker): result
        for model in comparison.models
        for tracker, result in model.tracking.items()
    }
    if not results:
        return comparison.worded("Tracking needs videos whose {nouns} have identities.")
    units = "poses" if protocol_named(comparison.protocol).uses_areas else "joints"
    text = (
        "Each model under each tracker, with the shipped costs and settings. MOTA is 100 less the "
        f"missed, false and switched {units} per 100 labelled ones, so it can be negative."
    )
    if any(OWN_IDS in model.tracking for model in comparison.models):
        text += f" With “{OWN_IDS}”, a result file keeps the identities that it came with."
    columns = {"motp": "MOTP", "precision": "Precision", "recall": "Recall", "switches": "Switches"}
    rows = [
        [name, figure(result.mota.value), interval(result.mota)]
        + [figure(result.metrics[key]) for key in columns]
        for name, result in results.items()
    ]
    table = Table(["Model + tracker", "MOTA", "95% interval", *columns.values()], rows)
    gaps = _gaps(comparison.tracking_gaps, {name: r.mota.value for name, r in results.items()})
    pairs = "The gaps in MOTA, between the best two and between each model's trackers."
    return Section("Tracking", [text, table, pairs, gaps] if gaps.rows else [text, table])
