"""The result in a sentence or two, and the wording that the report's sections share."""

from math import isnan

from posearena.benchmarks.results import (
    BUSY,
    STARVED,
    TRUE_BOXES,
    Comparison,
    ModelResult,
    with_tracker,
)
from posearena.leaderboard.pages import UNKNOWN, figure
from posearena.leaderboard.sections import metric_label, printed_gap
from posearena.metrics.bootstrap import Estimate

ERROR_KINDS = {
    "false_people": "False {nouns}",
    "extra_joints": "Extra joints",
    "ranking": "Ranking",
    "inversions": "Left/right inversions",
    "swaps": "Swapped joints",
    "missed_joints": "Missed joints",
    "jitter": "Jitter",
    "missed_people": "Missed {nouns}",
}


def interval(estimate: Estimate, decimals: int = 1) -> str:
    low, high = figure(estimate.low, decimals), figure(estimate.high, decimals)
    return UNKNOWN if isnan(estimate.low) else f"{low} to {high}"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def labelled_bodies(count: int, comparison: Comparison) -> str:
    return f"{count:,} labelled " + comparison.worded("{noun}" if count == 1 else "{nouns}")


def entry_label(model: ModelResult) -> str:
    """Its name in a table."""
    return model.name if model.ranked else f"{model.name} (unranked: {model.unranked})"


def apart_last(models: list[ModelResult]) -> list[ModelResult]:
    return sorted(models, key=lambda model: not model.ranked)


def finding(comparison: Comparison) -> str:
    parts = _accuracy, _swept, _tracking, _speed, _true_boxes, _filed_boxes, _busy_training
    return " ".join(filter(None, (part(comparison) for part in parts)))


def _swept(comparison: Comparison) -> str:
    if not (keys := [key for key, values in comparison.sweep.items() if values[1:]]):
        return ""
    return (
        f"Choosing {listed(keys)} by these scores flatters the winner, whose luck on the "
        "validation split is part of its lead. Score it on other labels before quoting it."
    )


def _scored(models: list[ModelResult], comparison: Comparison) -> str:
    label = metric_label(comparison.metric)
    return listed([f"{m.name} ({figure(m.mean_score)} {label})" for m in models])


def _true_boxes(comparison: Comparison) -> str:
    if not (given := [m for m in comparison.models if m.unranked == TRUE_BOXES]):
        return ""
    had = "had the true boxes, which no detector would match"
    if given == comparison.contenders:
        return f"{listed([m.name for m in given])} {had}."
    return f"Not ranked: {_scored(given, comparison)} {had}."


def _filed_boxes(comparison: Comparison) -> str:
    names = [m.name for m in comparison.models if m.ranked and m.setup and m.setup.boxes == "file"]
    return f"{listed(names)} had boxes from a file, whose making is not timed." if names else ""


def _busy_training(comparison: Comparison) -> str:
    shares = {m.name: m.cpu_share for m in comparison.models if m.cpu_share and m.had_minutes}
    if starved := [m for m in comparison.models if m.unranked == STARVED]:
        got = listed([f"{shares[m.name]:.0%}" for m in starved])
        return (
            f"Not ranked: {_scored(starved, comparison)} trained on a busy machine, with {got} of "
            f"the processor time asked for, against a rival's {max(shares.values()):.0%}. Train "
            "again in another --out, on a quiet machine or with --steps."
        )
    if (most := max(shares.values(), default=1)) < BUSY:
        got = f"at most {most:.0%} of the processor time asked for"
        return f"Training was on a busy machine, with {got}."
    return ""


def _accuracy(comparison: Comparison) -> str:
    best, *tied = comparison.most_accurate
    models = {model.name: model for model in comparison.contenders}
    among = " of those ranked" * (len(models) < len(comparison.models))
    gap = next((g for g in comparison.gaps if not tied or g.rival == tied[0].name), None)
    score = f"{figure(best.mean_score)} {metric_label(comparison.metric)}"
    if best.seeds:
        score += f" over {len(best.seeds)} seeds"
    if gap is None:
        return f"{best.name} scores {score}."
    rival = models[gap.rival]
    if not tied:
        lead = f"{printed_gap(best.mean_score, rival.mean_score)} above {rival.name}"
        margin = f"95% interval {interval(gap.points)}"
        reason = comparison.worded(_reason(best, rival))
        return f"{best.name} scores highest{among}: {score}, {lead} ({margin}){reason}."
    level = listed(
        [f"{best.name} ({score})", *(f"{m.name} ({figure(m.mean_score)})" for m in tied)]
    )
    if isnan(gap.points.low):
        return f"One {comparison.resampled} is too little to choose between {level}."
    opening = f"At the top{among}, there" if len(comparison.models) > 1 + len(tied) else "There"
    which = "the gap" if len(tied) == 1 else "the gap between the first two"
    return (
        f"{opening} is no clear difference between {level}: the 95% interval of {which} is "
        f"{interval(gap.points)}."
    )


def _reason(best: ModelResult, rival: ModelResult) -> str:
    """The errors' costs add up to each model's loss, so their differences add up to the gap."""
    if best.seeds or rival.seeds:  # Errors are sorted for the first seed alone.
        return ""
    kind = max(best.errors, key=lambda kind: rival.errors[kind].cost - best.errors[kind].cost)
    return f", above all by losing less to {ERROR_KINDS[kind].lower()}"


def _tracking(comparison: Comparison) -> str:
    motas = {
        with_tracker(model.name, tracker): tracking.mota.value
        for model in comparison.contenders
        for tracker, tracking in model.tracking.items()
    }
    if not motas:
        return ""
    best = max(motas, key=motas.__getitem__)
    close = [gap.rival for gap in comparison.tracking_gaps[:1] if not gap.clear]
    doubt = f", with no clear lead over {close[0]}" if close else ""
    return f"{best} has the highest MOTA, {figure(motas[best])}{doubt}."


def _speed(comparison: Comparison) -> str:
    if not (fastest := comparison.fastest):
        return ""
    names = listed([model.name for model in fastest])
    times = f"a median of {listed([figure(m.median_ms.value) for m in fastest])} ms an image"
    if comparison.bench and comparison.bench.busy:
        times += " on a busy machine"
    if not comparison.latency_gaps:
        return f"{names} takes {times}."
    if len(fastest) == 1:
        among = " of those ranked" * any(m.costs and m.pareto is None for m in comparison.models)
        return f"{names} is the fastest{among}, at {times}."
    return f"There is no clear fastest between {names}, at {times}."
