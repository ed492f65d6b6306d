"""From each entry's poses to the figures of a comparison."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from posearena.benchmarks.counting import count_people
from posearena.benchmarks.examples import most_disputed, typical
from posearena.benchmarks.ranking import (
    latency_gaps,
    median_samples,
    pareto_front,
    score_gaps,
    with_starved,
)
from posearena.benchmarks.results import (
    CORES,
    FINGERPRINT,
    Bench,
    Comparison,
    Entry,
    Gap,
    ModelResult,
    Tracking,
    contenders,
    with_tracker,
)
from posearena.errors import InputError
from posearena.leaderboard.board import is_generated
from posearena.metrics import protocol_named
from posearena.metrics.bootstrap import Bootstrap, Estimate, estimate, picture_names
from posearena.metrics.error_kinds import attribute_errors
from posearena.metrics.protocols import pose_protocols
from posearena.metrics.seeds import usual_spread
from posearena.metrics.sides import Side
from posearena.metrics.slices import bands
from posearena.structures import Annotations, Poses

Samples = dict[str, list[np.ndarray]]  # By name: a figure's bootstrap samples, for each seed.


def scored_by(protocol: str, truth: Annotations) -> Annotations:
    """The truth under another protocol. One that does not fit it is refused now."""
    if protocol not in (known := pose_protocols()):
        raise InputError(f"a comparison's protocol is one of {', '.join(known)}, not {protocol!r}")
    truth = replace(truth, protocol=protocol)
    _sought(truth)
    return truth


def _sought(truth: Annotations) -> Side:
    """The people whom the truth's protocol scores."""
    nobody = [Poses.empty(len(truth.skeleton))] * len(truth)
    return protocol_named(truth.protocol).match(truth, nobody).true


def analyse(
    title: str, truth: Annotations, entries: list[Entry], bench: Bench | None = None
) -> Comparison:
    analysis = _Analysis(truth)
    protocol, sigmas = (
        analysis.protocol,
        zip(truth.skeleton.joints, truth.skeleton.sigmas, strict=True),
    )
    models = with_starved([analysis.add(entry) for entry in entries])
    ranked = {model.name: model for model in contenders(models)}
    gaps = score_gaps({n: analysis.scores[n] for n in ranked}, ranked, analysis.bootstrap.count)
    times = {name: each for name, each in analysis.times.items() if name in ranked}
    saved = latency_gaps(times, bench.cpu_share if bench else None)
    front = pareto_front(gaps, saved, list(times))
    return Comparison(
        title=title,
        protocol=truth.protocol,
        metric=protocol.metric,
        generated=is_generated(truth),
        images=len(np.unique(picture_names(truth)[truth.labelled_images])),
        people=analysis.people,
        resampled=analysis.bootstrap.unit,
        units=analysis.bootstrap.count,
        sigmas=dict(sigmas) if protocol.uses_areas else {},
        bench=bench,
        models=[replace(model, pareto=front.get(model.name)) for model in models],
        gaps=gaps,
        latency_gaps=saved,
        tracking_gaps=analysis.tracking_gaps(list(ranked.values())),
        bands={measure: list(members) for measure, members in analysis.bands.items()},
        differences=_differences(models),
        examples=typical(truth, analysis.true, analysis.similarity),
        disputed=most_disputed(truth, analysis.true, analysis.similarity),
        notes=protocol.truth_notes(truth) + _attributed(analysis.notes),
        category=truth.noun,
    )


class _Analysis:
    """Scores entries on the same resamples and bands, and keeps what comparing them takes."""

    def __init__(self, truth: Annotations) -> None:
        self.truth, self.bootstrap = truth, Bootstrap(truth)
        self.protocol, self.true = protocol_named(truth.protocol), _sought(truth)
        self.bands, self.people = bands(self.true), int(self.true.present.any(axis=1).sum())
        self.scores: Samples = {}
        self.motas: Samples = {}
        self.times: dict[str, np.ndarray] = {}
        self.similarity: dict[str, np.ndarray] = {}
        self.notes: dict[str, tuple[str, ...]] = {}

    def add(self, entry: Entry) -> ModelResult:
        truth, protocol, bootstrap = self.truth, self.protocol, self.bootstrap
        name, min_score = entry.result.name, entry.result.min_score
        # Video formats number even untracked poses, and those numbers are no identities.
        poses = [replace(found, track_ids=None) for found in entry.poses]
        matches = protocol.match(truth, poses)
        scores, errors = protocol.scores(matches), attribute_errors(protocol, matches)
        later = [protocol.match(truth, each) for each in list(entry.seeds.values())[1:]]
        samples = [protocol.headline(each, bootstrap.weights) for each in (matches, *later)]
        self.scores[name], self.notes[name] = samples, scores.notes
        self.similarity[name] = errors.similarity
        steps = entry.result.steps or entry.steps
        given_count = protocol.single_person or entry.result.has_true_boxes
        return replace(
            entry.result,
            score=bootstrap.estimate(samples[:1]).within(0, 100),
            seed_spread=usual_spread(np.mean(samples, axis=0)[0], steps, self.people),
            median_ms=self._median_ms(entry),
            metrics=scores.metrics,
            official=scores.official,
            table=scores.table,
            seeds={seed: float(samples[n][0]) for n, seed in enumerate(entry.seeds)},
            slices={
                measure: [bootstrap.rate(protocol, matches, people) for people in members.values()]
                for measure, members in self.bands.items()
            },
            errors=errors.losses,
            joint_accuracy=errors.joint_accuracy,
            tracking=dict(self._tracking(entry)),
            counting=None if given_count else count_people(truth, poses, min_score),
        )

    def _tracking(self, entry: Entry) -> Iterator[tuple[str, Tracking]]:
        for tracker, poses in entry.tracked.items():
            matches = self.protocol.match(self.truth, poses)
            if "mota" in (scores := self.protocol.scores(matches)).metrics:
                samples = [self.protocol.mota(matches, self.bootstrap.weights)]
                self.motas[with_tracker(entry.result.name, tracker)] = samples
                mota = self.bootstrap.estimate(samples).within(-inf, 100)
                yield tracker, Tracking(mota, scores.metrics, scores.table)

    def _median_ms(self, entry: Entry) -> Estimate:
        if (times := entry.milliseconds) is None:
            return Estimate()
        if not (entry.result.setup and entry.result.setup.untimed):
            self.times[entry.result.name] = times
        return estimate([median_samples(times)], (), len(times)).within(0, inf)

    def tracking_gaps(self, models: list[ModelResult]) -> list[Gap]:
        """Between the best two, and then between each model's trackers."""
        owners = {with_tracker(m.name, tracker): m for m in models for tracker in m.tracking}
        gaps = score_gaps({n: self.motas[n] for n in owners}, owners, self.bootstrap.count)
        return gaps[:1] + [gap for gap in gaps[1:] if owners[gap.leader] is owners[gap.rival]]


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
