"""From each entry's poses to the figures of a comparison."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from posearena.benchmarks.examples import most_disputed, typical
from posearena.benchmarks.finding import finding
from posearena.benchmarks.results import (
    Bench,
    Comparison,
    Entry,
    Gap,
    ModelResult,
    Tracking,
    with_tracker,
)
from posearena.formats.records import DERIVED_AREAS
from posearena.leaderboard.board import is_generated
from posearena.metrics import score
from posearena.metrics.bootstrap import Bootstrap
from posearena.metrics.error_kinds import diagnose
from posearena.metrics.slices import bands
from posearena.metrics.verdicts import OKS_PROTOCOLS, judge
from posearena.structures import Annotations, Poses

Samples = dict[str, list[np.ndarray]]  # By name: a figure's bootstrap samples, for each seed.


def analyse(
    title: str, truth: Annotations, entries: list[Entry], bench: Bench | None = None
) -> Comparison:
    bootstrap, by_oks = Bootstrap(truth), truth.protocol in OKS_PROTOCOLS
    true = judge(truth, [Poses.empty(len(truth.skeleton))] * len(truth)).true
    banded = bands(true)
    models, samples, similarity, notes, tracking_gaps = [], {}, {}, {}, []
    for entry in entries:
        # Video formats number even untracked poses, and those numbers are no identities.
        name, poses = entry.result.name, [replace(found, track_ids=None) for found in entry.poses]
        scores, verdicts = score(truth, poses), judge(truth, poses)
        diagnosis = diagnose(truth, verdicts)
        later = [judge(truth, each) for each in list(entry.seeds.values())[1:]]
        samples[name] = [each.figure(bootstrap.weights) for each in (verdicts, *later)]
        similarity[name], notes[name] = diagnosis.similarity, scores.notes
        tracking, gaps = _tracking(truth, entry, bootstrap)
        tracking_gaps += gaps
        judged = replace(
            entry.result,
            score=bootstrap.estimate(samples[name][:1]).within(0, 100),
            metrics=scores.metrics,
            official=scores.official,
            table=scores.table,
            seeds={
                seed: float(run[0]) for seed, run in zip(entry.seeds, samples[name], strict=False)
            },
            slices={
                measure: [bootstrap.rate(verdicts, people) for people in members.values()]
                for measure, members in banded.items()
            },
            errors=diagnosis.losses,
            joint_accuracy=diagnosis.joint_accuracy,
            tracking=tracking,
        )
        models.append(judged)

    comparison = Comparison(
        title=title,
        protocol=truth.protocol,
        metric="pckh" if truth.protocol == "pckh" else "ap",
        generated=is_generated(truth),
        images=len(np.unique(truth.images.files[truth.labelled_images])),
        people=int(true.present.any(axis=1).sum()),
        resampled=bootstrap.unit,
        units=bootstrap.count,
        sigmas=dict(zip(truth.skeleton.joints, truth.skeleton.sigmas, strict=True))
        if by_oks
        else {},
        bench=bench,
        models=[replace(model, pareto=_on_the_front(model, models)) for model in models],
        gaps=_gaps(samples, bootstrap),
        tracking_gaps=tracking_gaps,
        bands={measure: list(members) for measure, members in banded.items()},
        differences=_differences(models),
        examples=typical(truth, true, similarity),
        disputed=most_disputed(truth, true, similarity),
        notes=[note for note in truth.notes if by_oks or not note.startswith(DERIVED_AREAS)]
        + _attributed(notes),
    )
    return replace(comparison, finding=finding(comparison))


def _gaps(samples: Samples, bootstrap: Bootstrap) -> list[Gap]:
    ranked = sorted(samples, key=lambda name: -np.mean(samples[name], axis=0)[0])
    return [
        Gap(leader, rival, bootstrap.estimate(samples[leader], samples[rival]))
        for leader, rival in combinations(ranked, 2)
    ]


def _tracking(
    truth: Annotations, entry: Entry, bootstrap: Bootstrap
) -> tuple[dict[str, Tracking], list[Gap]]:
    """Each tracker's scores with this model, and the gaps between them."""
    tracking, samples = {}, {}
    for tracker, poses in entry.tracked.items():
        if "mota" in (metrics := score(truth, poses).metrics):
            mota = [bootstrap.mota(judge(truth, poses))]
            tracking[tracker] = Tracking(bootstrap.estimate(mota).within(-np.inf, 100), metrics)
            samples[with_tracker(entry.result.name, tracker)] = mota
    return tracking, _gaps(samples, bootstrap)


def _on_the_front(model: ModelResult, models: list[ModelResult]) -> bool | None:
    if model.costs is None:
        return None
    merits = np.array([(m.mean_score, -m.latency_ms.total) for m in (model, *models) if m.costs])
    return not ((merits >= merits[0]).all(axis=1) & (merits > merits[0]).any(axis=1)).any()


def _differences(models: list[ModelResult]) -> dict[str, dict[str, Any]]:
    """The settings that make a comparison unequal. A paradigm's own are not among them."""
    keys = {key: None for model in models for key in model.settings if not key.startswith("model.")}
    # A run's record is whole, so there a key that is missing differs. Elsewhere it is unknown.
    values = {
        key: {m.name: m.settings.get(key) for m in models if m.steps or key in m.settings}
        for key in keys
    }
    return {key: each for key, each in values.items() if len(set(map(repr, each.values()))) > 1}


def _attributed(notes: dict[str, tuple[str, ...]]) -> list[str]:
    """Each note once, with the names that it concerns unless those are all."""
    concerned: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            concerned.setdefault(note, []).append(name)
    return [
        note if len(names) == len(notes) else f"For {', '.join(names)}: {note}"
        for note, names in concerned.items()
    ]
