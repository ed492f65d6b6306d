"""The sections that say who wins: accuracy and tracking."""

from statistics import stdev

from posearena.benchmarks.results import Comparison, Gap, with_tracker
from posearena.benchmarks.tracks import OWN_IDS
from posearena.leaderboard.pages import UNKNOWN, Block, Section, Table, figure
from posearena.leaderboard.sections import metric_label, printed_gap
from posearena.metrics import protocol_named
from posearena.metrics.heads import KIT_NOTE
from posearena.reporting.finding import (
    apart_last,
    entry_label,
    interval,
    labelled_bodies,
)
from posearena.wording import counted

MOST_PAIRED = 6  # Models. report.json has every pair of any number.


def summary(comparison: Comparison) -> Table:
    """For the terminal."""
    rows = [
        [entry_label(m), figure(m.mean_score), figure(m.median_ms.value)]
        for m in apart_last(comparison.models)
    ]
    table = Table(["", metric_label(comparison.metric), "ms/image"], rows)
    return table if comparison.bench else table.without("ms/image")


def accuracy(comparison: Comparison) -> Section:
    models, label = apart_last(comparison.models), metric_label(comparison.metric)
    columns = [column for column in models[0].table if column != label]
    rows = [
        [entry_label(m), m.paradigm or UNKNOWN, figure(m.score.value), interval(m.score)]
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
        if (count := len(comparison.contenders)) > MOST_PAIRED:
            pairs, gaps = "The best against each other", gaps[: count - 1]
        text = f"{pairs}, on the same resamples. A gap is clear if its interval stays above 0. "
        text += _allowances(comparison)
        blocks += [text, gap_table(gaps, {m.name: m.mean_score for m in models})]
    return Section("Accuracy", blocks)


def _allowances(comparison: Comparison) -> str:
    models = comparison.contenders
    text = "Between different weights, the interval allows for luck in training."
    if single := [f"{m.name} {figure(m.seed_spread)}" for m in models if not m.seeds]:
        text += f" With one seed, that is a usual standard deviation: {', '.join(single)}."
    if any(model.seeds for model in models):
        text += " With several seeds, it is their own spread."
    if (pairs := len(comparison.gaps)) > 1:
        text += f" The intervals are widened so that all {pairs} hold together 95 times in 100."
    return text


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
        [entry_label(m), figure(m.mean_score), figure(stdev(m.seeds.values()))]
        + [figure(m.seeds.get(seed)) for seed in seeds]
        for m in models
    ]
    text = (
        f"{metric_label(comparison.metric)} with each seed. The finding, the gaps below and the "
        f"Pareto front use the means. All else in this report describes seed {seeds[0]}."
    )
    header = ["Model", "Mean", "Standard deviation", *(f"Seed {seed}" for seed in seeds)]
    return [text, Table(header, rows)]


def gap_table(gaps: list[Gap], scores: dict[str, float]) -> Table:
    """`scores` are higher for the better."""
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
        with_tracker(
            model.name if model in comparison.contenders else entry_label(model), tracker
        ): result
        for model in apart_last(comparison.models)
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
    gaps = gap_table(comparison.tracking_gaps, {name: r.mota.value for name, r in results.items()})
    pairs = "The gaps in MOTA, between the best two and between each model's trackers."
    return Section("Tracking", [text, table, pairs, gaps] if gaps.rows else [text, table])
