"""The report's first screen: which model to use, how to run it, and what to change next."""

import shlex

from posearena.benchmarks.results import Advice, Choice, Comparison, ModelResult
from posearena.leaderboard.pages import Block, Command, Section, figure
from posearena.leaderboard.sections import metric_label
from posearena.leaderboard.tables import Link
from posearena.reporting.changes import likely_changes
from posearena.reporting.failures import failures_address
from posearena.reporting.finding import listed
from posearena.structures import Annotations

ACCURACY, TIME = "the best accuracy", "the least time"


def advice(comparison: Comparison, truth: Annotations) -> Advice:
    """Where models tie on one goal, the other goal chooses among them."""
    accurate, fast = comparison.most_accurate, comparison.fastest
    timed = [model for model in accurate if model.pareto is not None]
    best = min(timed, key=lambda model: model.median_ms.value) if timed else accurate[0]
    if best is not accurate[0] and not _clearly_faster(comparison, best, accurate[0]):
        best = accurate[0]
    goals = {best.name: (best, [ACCURACY])}
    if fast:
        quick = best if best in fast else max(fast, key=lambda model: model.mean_score)
        goals.setdefault(quick.name, (quick, []))[1].append(TIME)
    choices = [
        Choice(own, model.name, _reason(comparison, model, own), _command(model))
        for model, own in goals.values()
    ]
    return Advice(choices, likely_changes(comparison, best, truth))


def _clearly_faster(comparison: Comparison, one: ModelResult, other: ModelResult) -> bool:
    pair = one.name, other.name
    return any(gap.clear and (gap.leader, gap.rival) == pair for gap in comparison.latency_gaps)


def _reason(comparison: Comparison, model: ModelResult, goals: list[str]) -> str:
    reason = f"{figure(model.mean_score)} {metric_label(comparison.metric)}"
    if model.pareto is not None:
        reason += f", in {figure(model.median_ms.value)} ms an image"
    if model.has_true_boxes:
        reason += ", given the true boxes"
    groups = {
        ACCURACY: (comparison.most_accurate, "as accurate"),
        TIME: (comparison.fastest, "as fast"),
    }
    for level, merit in map(groups.__getitem__, goals):
        if others := [each.name for each in level if each is not model]:
            reason += f". {listed(others)} may be {merit}"
    return f"{reason}."


def _command(model: ModelResult) -> str | None:
    """Another tool's results have none."""
    if not (model.setup and model.setup.arguments):
        return None
    path, *options = model.setup.arguments
    # A name that begins with a dash would be taken for an option.
    path = f"./{path}" if path.startswith("-") else path
    return shlex.join(["posearena", "predict", path, "VIDEO", "--out", "poses.csv", *options])


def sections(comparison: Comparison) -> list[Section]:
    chosen: list[Block] = []
    for choice in comparison.advice.choices:
        chosen.append(f"For {listed(choice.goals)}, use {choice.model}: {choice.reason}")
        chosen += [Command(choice.command)] if choice.command else []
    changes: list[Block] = []
    for change in comparison.advice.changes:
        how = f", with {change.options}" if change.options else ""
        changes.append(f"{change.action}{how}. {change.evidence}")
        if change.kind:
            model = [m.name for m in comparison.models].index(comparison.advice.choices[0].model)
            changes.append(Link("See them", failures_address(kind=change.kind, model=model)))
    parts = Section("What to use", chosen), Section("What to try next", changes)
    return [part for part in parts if part.blocks]
