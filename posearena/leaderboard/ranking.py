"""A board's entries in tables: their ranks, their intervals, and which are really apart."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from posearena.errors import InputError
from posearena.leaderboard.entries import Entry, Lead, read_entries
from posearena.leaderboard.facts import TRUE_BOXES
from posearena.metrics import PROTOCOLS
from posearena.metrics.bootstrap import Estimate, estimate
from posearena.metrics.seeds import usual_spread
from posearena.metrics.summary import COUNTS


@dataclass(frozen=True)
class Standing:
    """Entries with the same truth and protocol, best first by the metric `by`.

    Those that stand apart come last. `labels` is the truth's hash.
    """

    by: str
    entries: list[Entry]
    labels: str


def standings(board: Path | str, by: str | None = None) -> list[Standing]:
    """One ranking for each truth and protocol: by MOTA where it is known, else its headline."""
    if not Path(board).is_dir():
        raise InputError(f"{board}: there is no such board; `leaderboard add` starts one")
    entries = list(read_entries(Path(board)).values())
    known = {key: None for entry in entries for key in entry.metrics}
    if entries and by is not None and by not in known:
        raise InputError(f"{board}: no entry has {by!r}; rank by one of {', '.join(known)}")
    tables: dict[tuple[str, str, bool], list[Entry]] = {}
    for entry, labels in zip(entries, labels_of(entries), strict=True):
        tables.setdefault((entry.protocol, labels, not entry.uncapped), []).append(entry)
    return [_ranked(tables[contest], by, contest[1]) for contest in sorted(tables)]


def labels_of(entries: list[Entry]) -> list[str]:
    """Each one's truth. An earlier format's is that of the first entry to join it in its folder."""
    joined = {(e.protocol, e.truth.hash): e.truth.labels for e in entries[::-1] if e.truth.labels}
    return [e.truth.labels or joined.get((e.protocol, e.truth.hash), e.truth.hash) for e in entries]


def _ranked(filed: list[Entry], wanted: str | None, labels: str) -> Standing:
    """`filed` is the oldest first."""
    known = [key for entry in filed for key in entry.metrics]
    # A board may hold entries of a protocol that this installation lacks.
    headline = (protocol := PROTOCOLS.get(filed[0].protocol)) and protocol.metric
    by = next((key for key in (wanted, "mota", headline, *known) if key and key in known), "ap")

    def badness(entry: Entry) -> float:
        value = entry.metrics.get(by)
        return math.inf if value is None else value if by in COUNTS else -value

    twins = sorted(_twins(filed), key=lambda each: (badness(each[0]), each[0].name))
    rivals = [each for each in twins if not each[0].facts.unranked and badness(each[0]) < math.inf]
    pairs = math.comb(len(rivals), 2)
    leads = {id(a): _lead(a[0], b[0], by, pairs) for a, b in pairwise(rivals)}
    entries = [
        replace(entry, interval=_interval(each[0], by), lead=leads.get(id(each)))
        for each in twins
        for entry in each
    ]
    entries.sort(key=lambda entry: (bool(entry.facts.unranked), badness(entry), entry.name))
    order = [math.inf if entry.facts.unranked else badness(entry) for entry in entries]
    ranks = [None if value == math.inf else order.index(value) + 1 for value in order]
    return Standing(by, [replace(e, rank=n) for e, n in zip(entries, ranks, strict=True)], labels)


def _twins(filed: Iterable[Entry]) -> Iterator[list[Entry]]:
    """The entries of each set of poses. What sets one apart holds under any other name too."""
    groups: dict[str, list[Entry]] = {}
    firsts: dict[str, str] = {}
    for entry in filed:
        hashes = sorted(entry.hashes)
        first = next((firsts[each] for each in hashes if each in firsts), entry.results)
        firsts |= dict.fromkeys(hashes, first)
        groups.setdefault(first, []).append(entry)
    for group in groups.values():
        unranked = next(filter(None, map(_unranked, group)), None)
        twins = [
            replace(
                entry,
                same_as=group[0].name if place else None,
                facts=replace(entry.facts, unranked=unranked),
            )
            for place, entry in enumerate(group)
        ]
        # The one that knows most stands for all in the gaps.
        yield sorted(twins, key=lambda entry: (not entry.resamples, not entry.facts.steps))


def _unranked(entry: Entry) -> str | None:
    """Formats 1 and 2 say it in the name. A protocol for single people gives every entry boxes."""
    protocol = PROTOCOLS.get(entry.protocol)
    reason = TRUE_BOXES if f"({TRUE_BOXES})" in entry.name else entry.facts.unranked
    return None if reason == TRUE_BOXES and protocol and protocol.single_person else reason


def _interval(entry: Entry, by: str) -> Estimate | None:
    if entry.resamples is None or (samples := entry.samples(by)) is None:
        return None
    lowest = -math.inf if by == "mota" else 0
    interval = estimate([samples], (), entry.resamples.units).within(lowest, 100)
    return None if math.isnan(interval.low) else interval


def _lead(leader: Entry, rival: Entry, by: str, pairs: int) -> Lead | None:
    ours, theirs = leader.samples(by), rival.samples(by)
    if leader.resamples is None or ours is None or theirs is None:
        return None
    shared = leader.facts.weights is not None and leader.facts.weights == rival.facts.weights
    people = leader.resamples.people
    spreads = (0.0, 0.0) if shared else (_luck(leader, people), _luck(rival, people))
    points = estimate([ours], [theirs], leader.resamples.units, spreads, pairs)
    return Lead(rival.name, points, points.above_zero)


def _luck(entry: Entry, people: int) -> float:
    protocol = PROTOCOLS.get(entry.protocol)  # Without it, the first metric is its headline.
    score = entry.metrics.get(protocol.metric if protocol else next(iter(entry.metrics), ""))
    return usual_spread(50 if score is None else score, entry.facts.steps, people)
