"""The end of `fit`: the finished model's results on the validation split, and their score."""

from functools import partial
from pathlib import Path

from posearena.checkpoints.opening import Opener
from posearena.distributed.ranks import Ranks
from posearena.distributed.sharing import share
from posearena.formats import read_results, result_files, results_name, write_results
from posearena.formats.listed import listed_file
from posearena.formats.results import BOXES, read_boxes, write_boxes
from posearena.formats.supplement import is_model_labelled
from posearena.formats.validation import BOX_RESULTS, TRUE_BOXES, Validation, content_hash
from posearena.inference import Estimator
from posearena.inference.annotated import predict_rows, true_boxes_for
from posearena.leaderboard.facts import Facts
from posearena.leaderboard.pages import figure
from posearena.metrics import protocol_named, score, score_boxes
from posearena.outputs import claim
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses
from posearena.training.fingerprints import digest
from posearena.training.folder import RunFolder
from posearena.wording import counted

_BY_MODEL = "The validation labels are model-labelled, so the score is only as true as they are."


def claim_results(folder: RunFolder, truth: Annotations) -> None:
    poses = result_files(folder.path / results_name(truth), truth)
    records = Validation.file(folder.path), Facts.file(folder.path)
    claim([*poses, (folder.path / BOX_RESULTS, BOXES), *records], truth.inputs)


def validate(folder: RunFolder, truth: Annotations, ranks: Ranks, precision: str) -> None:
    """Save the results, unless those of this model and these pictures are there. Ranks share it."""
    # Frames that nobody labelled are there for trackers, and need not have been downloaded.
    paths = {row: path for row in range(len(truth)) if (path := listed_file(truth, row)).exists()}
    stamps = [(s.st_size, s.st_mtime_ns) for s in map(Path.stat, paths.values())]
    made_from = digest([content_hash(folder.model).encode(), repr(stamps).encode()])
    known = Validation.of(folder.path)
    ranks.barrier()  # All must have seen the same record.
    if known and known.made_from == made_from and known.is_of(truth):
        return
    estimator = Opener(precision, ranks.device).model(folder.model, {}).estimator
    boxes = true_boxes_for(estimator, truth)
    work = partial(predict_rows, estimator, truth, boxes=boxes)
    found = share(ranks, paths, work, estimator.batching.turn)
    poses = dict(zip(paths, with_progress(found, "Validating", len(paths)), strict=True))
    if ranks.leads:
        nobody = Poses.empty(len(truth.skeleton))
        each = [poses.get(row, nobody) for row in range(len(truth))]
        results = _saved(folder.path, truth, each, estimator)
        Validation.write(results, truth, boxes is not None, made_from)
    ranks.barrier()


def _saved(folder: Path, truth: Annotations, poses: list[Poses], estimator: Estimator) -> Path:
    if estimator.finds_joints:
        write_results(path := folder / results_name(truth), truth, poses)
    else:
        write_boxes(path := folder / BOX_RESULTS, truth, [each.scored_boxes for each in poses])
    return path


def score_line(folder: RunFolder, truth: Annotations) -> str:
    """The score of the saved results, which `evaluate` gives too."""
    record = Validation.of(folder.path)
    assert record
    path = folder.path / record.results
    if record.results == BOX_RESULTS:
        label, value = "box AP", score_boxes(truth, read_boxes(path, truth)).metrics["ap"]
    else:
        protocol = protocol_named(truth.protocol)
        metrics = score(truth, read_results(path, truth)).metrics
        label, value = protocol.label, metrics[protocol.metric]
    pictures = counted(record.pictures, "picture")
    lines = [f"Validation {label}: {figure(value)}, on {pictures}. The results are in {path}"]
    lines += [TRUE_BOXES] * record.true_boxes + [_BY_MODEL] * is_model_labelled(truth)
    return "\n".join(lines)
