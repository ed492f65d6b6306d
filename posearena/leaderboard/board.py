"""Filing entries. Each is one file, named after its content.

So two adds at once, an add that is killed, or a merge in git can lose no entry, with no lock.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from posearena.errors import InputError, naming
from posearena.files import write_json
from posearena.formats import GENERATED_MARK, read_results
from posearena.formats.validation import results_in
from posearena.leaderboard.entries import (
    FORMAT_VERSION,
    Entry,
    Resamples,
    Truth,
    read_entries,
    read_entry,
)
from posearena.leaderboard.facts import TRUE_BOXES, Facts
from posearena.leaderboard.identity import digest, earlier_hashes, labels_hash, poses_hash
from posearena.leaderboard.tables import Link
from posearena.metrics import PROTOCOLS, protocol_named, read_truth
from posearena.metrics.bootstrap import Bootstrap
from posearena.structures import Annotations, Poses

LONGEST_LINK = 2000


def add(
    board: Path | str,
    truth: Path | str,
    results: Path | str,
    name: str,
    protocol: str | None = None,
    category: str | None = None,
    *,
    link: str | None = None,
    note: str | None = None,
    true_boxes: bool = False,
) -> Entry:
    """Score any tool's `results`, or those in a folder from `fit` or `compare`, and file them.

    Args:
        link, note: For its row. Each replaces an earlier one of that entry, and "" removes it.
        true_boxes: The model was given them. A folder says so itself.
    """
    check_name(name)
    _check_remarks(link, note)
    labels = read_truth(Path(truth), category, [results := Path(results)])
    poses, facts = read_results(results_in(results, labels), labels), Facts.of(results)
    facts = replace(facts, unranked=TRUE_BOXES) if true_boxes else facts
    name = entry_name(name, facts.unranked == TRUE_BOXES)
    about = Path(truth).resolve().name, poses, name, protocol
    return post(Path(board), labels, *about, facts=facts, link=link, note=note)


def entry_name(name: str, true_boxes: bool) -> str:
    return name + f" ({TRUE_BOXES})" * true_boxes


def post(
    board: Path,
    truth: Annotations,
    truth_name: str,
    poses: Sequence[Poses],
    name: str,
    protocol: str | None = None,
    *,
    facts: Facts = Facts(),
    link: str | None = None,
    note: str | None = None,
) -> Entry:
    """Score poses and file them.

    The same poses under the same name are filed only once. That entry keeps its scores, and gains
    what it lacks.
    """
    check_name(name)
    _check_remarks(link, note)
    entry = replace(_scored(truth, truth_name, poses, name, protocol), facts=facts)
    filed = read_entries(board, f"{entry.protocol}-*")
    entry = replace(entry, truth=replace(entry.truth, hash=_folder_hash(truth, entry, filed)))
    folder = f"{entry.protocol}-{entry.truth.hash}{'-uncapped' * entry.uncapped}"
    path = next(
        (path for path, other in filed.items() if other.is_same(entry)),
        board / folder / f"{digest([name, entry.results])}.json",
    )
    if known := filed.get(path):
        entry = replace(
            known,
            format_version=FORMAT_VERSION,
            truth=replace(known.truth, labels=entry.truth.labels),
            poses=entry.poses,
            facts=known.facts.completed_by(facts),
            resamples=known.resamples or entry.resamples,
        )
    entry = replace(
        entry,
        link=entry.link if link is None else link or None,
        note=entry.note if note is None else note or None,
    )
    if entry != known:
        write_json(path, entry, indent=1)
    return read_entry(path)


def _scored(
    truth: Annotations, truth_name: str, poses: Sequence[Poses], name: str, protocol: str | None
) -> Entry:
    rules, bootstrap = protocol_named(protocol or truth.protocol), Bootstrap(truth)
    with naming(Path(truth_name)):
        scores = rules.scores(matches := rules.match(truth, poses))
    samples = {rules.metric: rules.headline(matches, bootstrap.weights)}
    if tracked := "mota" in scores.metrics:
        samples["mota"] = rules.mota(matches, bootstrap.weights)
    usual = PROTOCOLS[scores.protocol].published_on or truth.skeleton
    own_joints = set(truth.skeleton.joints) != set(usual.joints)
    labels, images = labels_hash(truth, rules), len(truth.labelled_images)
    figures: Any = scores.metrics, scores.official, scores.table, scores.notes
    return replace(
        Entry(
            name,
            scores.protocol,
            Truth(labels, truth_name, images, is_generated(truth), own_joints, labels),
            digest([vars(found) for found in poses]),
            datetime.now(UTC).replace(microsecond=0),
            *figures,
        ),
        uncapped=scores.uncapped,
        poses=poses_hash(truth, poses, tracked),
        resamples=Resamples.of(
            bootstrap.count, int(matches.true.present.any(axis=1).sum()), samples
        ),
    )


def _folder_hash(truth: Annotations, entry: Entry, filed: dict[Path, Entry]) -> str:
    """That of the table that an earlier release began for these labels, or else their own."""
    begun = {each.truth.hash for each in filed.values() if each.truth.hash != each.truth.labels}
    # Those hashes do not see all that today's does, so other labels may have joined that table.
    begun -= {
        e.truth.hash for e in filed.values() if e.truth.labels not in (None, entry.truth.hash)
    }
    earlier = earlier_hashes(truth) if begun else ()
    return next((each for each in earlier if each in begun), entry.truth.hash)


def check_name(name: str, what: str = "name") -> None:
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise InputError(f"a {what} is 1 to 200 printable characters, not {name!r:.300}")


def _check_remarks(link: str | None, note: str | None) -> None:
    if note:
        check_name(note, "note")
    if link and not (Link("", link).leads_out and link.isprintable() and len(link) <= LONGEST_LINK):
        raise InputError(f"a link is an http:// or https:// address, not {link!r:.80}")


def is_generated(truth: Annotations) -> bool:
    """Whether the labels lie in a folder of generated scenes."""
    root = truth.root.absolute()
    return any((folder / GENERATED_MARK).exists() for folder in (root, *root.parents[:2]))
