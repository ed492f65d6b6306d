"""The result in a sentence or two, and the wording that the report's sections share."""

from math import isnan

from posearena.benchmarks.results import Comparison, ModelResult, with_tracker
from posearena.leaderboard.display import metric_label
from posearena.leaderboard.pages import UNKNOWN, figure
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
AS_FAST = 1.05  # Latencies closer than this are within the noise of timing.


def interval(estimate: Estimate, decimals: int = 1) -> str:
    low, high = figure(estimate.low, decimals), figure(estimate.high, decimals)
    return UNKNOWN if isnan(estimate.low) else f"{low} to {high}"


def printed_gap(leader: float, rival: float) -> str:
    """The difference that a reader gets from the printed figures."""
    return figure(round(leader, 1) - round(rival, 1))


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def labelled_bodies(count: int, comparison: Comparison) -> str:
    return f"{count:,} labelled " + comparison.worded("{noun}" if count == 1 else "{nouns}")


def finding(comparison: Comparison) -> str:
    parts = _accuracy, _swept, _tracking, _speed, _given_boxes
    return " ".join(filter(None, (part(comparison) for part in parts)))


def _swept(comparison: Comparison) -> str:
    if not (keys := [key for key, values in comparison.sweep.items() if values[1:]]):
        return ""
    return (
        f"Choosing {listed(keys)} by these scores flatters the winner, whose luck on the "
        "validation split is part of its lead. Score it on other labels before quoting it."
    )


def _given_boxes(comparison: Comparison) -> str:
    kinds = {"truth": "the true boxes, which no detector would match", "file": "boxes from a file"}
    given = {
        kind: [m.name for m in comparison.models if m.setup and m.setup.boxes == kind]
        for kind in kinds
    }
    clauses = [f"{listed(names)} had {kinds[kind]}" for kind, names in given.items() if names]
    return f"{'; '.join(clauses)}. Given boxes are not timed." if clauses else ""


def _accuracy(comparison: Comparison) -> str:
    models = {model.name: model for model in comparison.models}
    gap = next(iter(comparison.gaps), None)
    best = models[gap.leader] if gap else comparison.models[0]
    score = f"{figure(best.mean_score)} {metric_label(comparison.metric)}"
    if best.seeds:
        score += f" over {len(best.seeds)} seeds"
    if gap is None:
        return f"{best.name} scores {score}."
    rival = models[gap.rival]
    if gap.clear:
        lead = f"{printed_gap(best.mean_score, rival.mean_score)} above {rival.name}"
        margin = f"95% interval {interval(gap.points)}"
        reason = comparison.worded(_reason(best, rival))
        return f"{best.name} scores highest: {score}, {lead} ({margin}){reason}."
    both = f"{best.name} ({score}) and {rival.name} ({figure(rival.mean_score)})"
    if isnan(gap.points.low):
        return f"One {comparison.resampled} is too little to choose between {both}."
    opening = "At the top, there" if len(models) > 2 else "There"
    return (
        f"{opening} is no clear difference between {both}: the 95% interval of the gap is "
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
        for model in comparison.models
        for tracker, tracking in model.tracking.items()
    }
    if not motas:
        return ""
    best = max(motas, key=motas.__getitem__)
    close = [gap.rival for gap in comparison.tracking_gaps[:1] if not gap.clear]
    doubt = f", with no clear lead over {close[0]}" if close else ""
    return f"{best} has the highest MOTA, {figure(motas[best])}{doubt}."


def _speed(comparison: Comparison) -> str:
    latencies = {m.name: m.latency_ms.total for m in comparison.models if m.costs}
    if not latencies:
        return ""
    fastest = {
        name: ms for name, ms in latencies.items() if ms <= AS_FAST * min(latencies.values())
    }
    names, times = listed(list(fastest)), listed([figure(ms) for ms in fastest.values()])
    if len(latencies) == 1:
        return f"{names} takes {times} ms an image."
    if len(fastest) == len(latencies):
        return f"{names} are about as fast, at {times} ms an image."
    return f"{names} {'are' if len(fastest) > 1 else 'is'} the fastest, at {times} ms an image."
