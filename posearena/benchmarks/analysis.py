"""From each entry's poses to the figures of a comparison."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import inf
from typing import Any

import numpy as np

from posearena.benchmarks.counting import count_people
from posearena.benchmarks.examples import most_disputed, typical
from posearena.benchmarks.results import (
    CORES,
    FINGERPRINT,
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
from posearena.metrics.bootstrap import Bootstrap, picture_names
from posearena.metrics.error_kinds import diagnose
from posearena.metrics.slices import bands
from posearena.metrics.verdicts import OKS_PROTOCOLS, judge
from posearena.structures import Annotations, Poses

Samples = dict[str, list[np.ndarray]]  # By name: a figure's bootstrap samples, for each seed.


def analyse(
    title: str, truth: Annotations, entries: list[Entry], bench: Bench | None = None
) -> Comparison:
    jury, skeleton, by_oks = _Jury(truth), truth.skeleton, truth.protocol in OKS_PROTOCOLS
    models = [jury.hear(entry) for entry in entries]
    notes = [note for note in truth.notes if by_oks or not note.startswith(DERIVED_AREAS)]
    owners = {with_tracker(m.name, tracker): m.name for m in models for tracker in m.tracking}
    return Comparison(
        title=title,
        protocol=truth.protocol,
        metric="pckh" if truth.protocol == "pckh" else "ap",
        generated=is_generated(truth),
        images=len(np.unique(picture_names(truth)[truth.labelled_images])),
        people=int(jury.true.present.any(axis=1).sum()),
        resampled=jury.bootstrap.unit,
        units=jury.bootstrap.count,
        sigmas=dict(zip(skeleton.joints, skeleton.sigmas, strict=True)) if by_oks else {},
        bench=bench,
        models=[replace(model, pareto=_on_the_front(model, models)) for model in models],
        gaps=jury.gaps(jury.scores),
        tracking_gaps=[
            gap
            for place, gap in enumerate(jury.gaps(jury.motas))
            if place == 0 or owners[gap.leader] == owners[gap.rival]
        ],
        bands={measure: list(members) for measure, members in jury.bands.items()},
        differences=_differences(models),
        examples=typical(truth, jury.true, jury.similarity),
        disputed=most_disputed(truth, jury.true, jury.similarity),
        notes=notes + _attributed(jury.notes),
    )


class _Jury:
    """Judges entries on the same resamples and bands, and keeps what comparing them takes."""

    def __init__(self, truth: Annotations) -> None:
        self.truth, self.bootstrap = truth, Bootstrap(truth)
        self.true = judge(truth, [Poses.empty(len(truth.skeleton))] * len(truth)).true
        self.bands = bands(self.true)
        self.scores: Samples = {}
        self.motas: Samples = {}
        self.similarity: dict[str, np.ndarray] = {}
        self.notes: dict[str, tuple[str, ...]] = {}

    def hear(self, entry: Entry) -> ModelResult:
        truth, bootstrap, name = self.truth, self.bootstrap, entry.result.name
        # Video formats number even untracked poses, and those numbers are no identities.
        poses = [replace(found, track_ids=None) for found in entry.poses]
        scores, verdicts = score(truth, poses), judge(truth, poses)
        diagnosis, least = diagnose(truth, verdicts), entry.result.min_score
        later = [judge(truth, each) for each in list(entry.seeds.values())[1:]]
        samples = self.scores[name] = [v.figure(bootstrap.weights) for v in (verdicts, *later)]
        self.similarity[name], self.notes[name] = diagnosis.similarity, scores.notes
        return replace(
            entry.result,
            score=bootstrap.estimate(samples[:1]).within(0, 100),
            metrics=scores.metrics,
            official=scores.official,
            table=scores.table,
            seeds={seed: float(samples[n][0]) for n, seed in enumerate(entry.seeds)},
            slices={
                measure: [bootstrap.rate(verdicts, people) for people in members.values()]
                for measure, members in self.bands.items()
            },
            errors=diagnosis.losses,
            joint_accuracy=diagnosis.joint_accuracy,
            tracking=dict(self._tracking(entry)),
            counting=None if truth.protocol == "pckh" else count_people(truth, poses, least),
        )

    def _tracking(self, entry: Entry) -> Iterator[tuple[str, Tracking]]:
        for tracker, poses in entry.tracked.items():
            if "mota" in (metrics := score(self.truth, poses).metrics):
                samples = [self.bootstrap.mota(judge(self.truth, poses))]
                self.motas[with_tracker(entry.result.name, tracker)] = samples
                yield tracker, Tracking(self.bootstrap.estimate(samples).within(-inf, 100), metrics)

    def gaps(self, samples: Samples) -> list[Gap]:
        """Between every two, the best first."""
        ranked = sorted(samples, key=lambda name: -np.mean(samples[name], axis=0)[0])
        return [
            Gap(leader, rival, self.bootstrap.estimate(samples[leader], samples[rival]))
            for leader, rival in combinations(ranked, 2)
        ]


def _on_the_front(model: ModelResult, models: list[ModelResult]) -> bool | None:
    if model.costs is None:
        return None
    merits = np.array([(m.mean_score, -m.latency_ms.total) for m in (model, *models) if m.costs])
    return not ((merits >= merits[0]).all(axis=1) & (merits > merits[0]).any(axis=1)).any()


def _differences(models: list[ModelResult]) -> dict[str, dict[str, Any]]:
    """The settings that make a comparison unequal. A paradigm's own are not among them."""
    # `hardware` has the devices that a run had, which its recipe only asked for at the start.
    skipped = "model.", "trainer.devices", "trainer.num_nodes"
    keys = {key: None for model in models for key in model.settings if not key.startswith(skipped)}
    # A run's record is whole, so there a key that is missing differs. Elsewhere it is unknown.
    values = {
        key: {
            m.name: m.settings.get(key)
            for m in models
            if key in m.settings or (m.steps and not key.startswith((FINGERPRINT, CORES)))
        }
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
