"""Training a single-person network on a detector's region proposals (Jin et al. 2017).

Proposals frame people in the ways that the detector will, and in more ways than its detections do.
"""

from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np

from posearena.checkpoints.detectors import load_detector
from posearena.distributed.ranks import Ranks
from posearena.distributed.sharing import share
from posearena.errors import InputError
from posearena.files import atomic
from posearena.formats.listed import read_listed_image
from posearena.inference.detectors import DetectorSettings
from posearena.inference.detectors.rcnn import RCNNDetector
from posearena.outputs import Kind, claim, opens_with
from posearena.prefetch import loaded
from posearena.progress import with_progress
from posearena.recipes.run import Proposals, Run
from posearena.structures import Annotations, People
from posearena.structures.boxes import box_iou
from posearena.training.folder import RunFolder

ROWS_PER_TURN = 8
_PROPOSALS = Kind("proposals", (".npy",), opens_with(rb"\x93NUMPY.*?'<f4'.*?\(\d+, \d+, 4\)"))


def keep_proposals(
    people: People, proposals: np.ndarray, settings: Proposals, rng: np.random.Generator
) -> np.ndarray:
    """(N, per_person, 4) for one image's people: a draw of their own (R, 4) `proposals`.

    A proposal belongs to the posed person whom it overlaps most. NaN fills the remaining places.
    """
    overlaps = box_iou(people.boxes[:, None], proposals) * people.posed[:, None]
    owned = (overlaps > settings.min_overlap) & (overlaps == overlaps.max(axis=0))
    kept = np.full((len(people), settings.per_person, 4), np.nan, np.float32)
    for places, own in zip(kept, owned, strict=True):
        drawn = rng.permutation(proposals[own])[: settings.per_person]
        places[: len(drawn)] = drawn
    return kept


def check_proposals(run: Run, folder: RunFolder, earlier: Container[str] = ()) -> None:
    """`earlier` names the models that will have been trained beside `folder` by then."""
    if run.proposals and not folder.begun and run.proposals.source not in earlier:
        _find(run.proposals.source, folder)


def with_proposals(
    labels: Annotations, name: str, run: Run, folder: RunFolder, ranks: Ranks, precision: str
) -> Annotations:
    """The dataset `name` with its people's proposals, which are made once and kept in `folder`."""
    if (settings := run.proposals) is None:
        return labels
    check_proposals(run, folder)
    path = folder.path / "proposals" / f"{name}.npy"
    # Until the run has begun, its settings and labels may be others than those that made the file.
    missing = not (folder.begun and path.exists())
    ranks.barrier()
    if missing:
        claim([(path, _PROPOSALS)])
        source = _find(settings.source, folder)
        detector = load_detector(
            DetectorSettings(source, proposals=settings.count), precision, ranks.device
        )
        if not isinstance(detector, RCNNDetector):
            raise InputError(f"{source} is not a Faster or Mask R-CNN, so it makes no proposals")

        def work(rows: Iterator[int]) -> Iterator[np.ndarray]:
            for row, image in loaded(lambda row: (row, read_listed_image(labels, row)), rows):
                found = detector.propose(image)
                rng = np.random.default_rng([run.seed, row])
                yield keep_proposals(labels.people_in(row), found, settings, rng)

        rows = np.unique(labels.people.image).tolist()
        each = with_progress(
            share(ranks, rows, work, ROWS_PER_TURN), f"Proposing boxes in {name}", len(rows)
        )
        kept = np.concatenate(list(each))
        if ranks.leads:
            with atomic(path) as scratch:
                np.save(scratch, kept)
        posed, covered = labels.people.posed.sum(), np.isfinite(kept[:, 0, 0]).sum()
        bodies = f"{posed:,} {labels.nouns}"
        ranks.say(f"{covered:,} of {name}'s {bodies} have proposals; others keep their box.")
    ranks.barrier()
    try:
        return replace(labels, people=replace(labels.people, proposals=np.load(path)))
    except (EOFError, ValueError) as error:
        raise InputError(f"{path} is damaged; delete it to have it made again") from error


def _find(source: str, folder: RunFolder) -> str:
    if path := folder.beside(source):
        return str(path)
    raise InputError(
        f"proposals.source: there is no {source}, here or beside {folder.path}. Train that "
        "detector first, name another, or leave `proposals` out to train on the true boxes"
    )
