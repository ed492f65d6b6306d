"""COCO's average precision and recall over object keypoint similarity (OKS)."""

import hotcoco
import numpy as np

from posearena.formats.coco.records import box_areas
from posearena.formats.coco.results import keypoint_rows
from posearena.formats.coco.writing import person_columns
from posearena.formats.images import natural_order
from posearena.metrics.scores import Scores
from posearena.structures import Annotations, Poses
from posearena.structures.skeleton import GUESSED_SIGMA

_COLUMNS = {
    "ap": "AP", "ap50": "AP50", "ap75": "AP75", "ap_medium": "APM", "ap_large": "APL",
    "ar": "AR", "ar50": "AR50", "ar75": "AR75", "ar_medium": "ARM", "ar_large": "ARL",
}  # fmt: skip
_CROWDING = {"easy": (-np.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, np.inf)}


def score_oks(truth: Annotations, poses: list[Poses]) -> Scores:
    """Score the poses of each of the truth's images, which are on its skeleton.

    A figure with nobody to measure it on, such as `ap_large` among small people, is NaN. Images
    with a crowd index get CrowdPose's `ap_crowd_easy`, `ap_crowd_medium` and `ap_crowd_hard` too.
    """
    if len(poses) != len(truth):
        raise ValueError(f"{len(truth)} images need as many Poses, not {len(poses)}")
    ids = _pooling_order(truth.images.ids)
    labelled = _dataset(ids, person_columns(truth.people, ids, 1))
    found = _dataset(ids, _pose_columns(poses or [Poses.empty(len(truth.skeleton))], ids))
    sigmas = list(truth.skeleton.sigmas)
    metrics = _evaluate(labelled, found, sigmas, ids)
    table = {_COLUMNS[key]: metrics[key] for key in list(_COLUMNS)[:6]}
    if (crowding := truth.images.crowd_index) is not None:
        del table["APM"], table["APL"]
        for level, (low, high) in _CROWDING.items():
            chosen = ids[(low <= crowding) & (crowding < high)]
            ap = _evaluate(labelled, found, sigmas, chosen)["ap"] if len(chosen) else np.nan
            metrics[f"ap_crowd_{level}"] = table[f"AP {level}"] = ap
    protocol = "coco" if crowding is None else "crowdpose"
    return Scores(protocol, metrics, dict(metrics), table, _notes(truth))


def _pooling_order(ids: np.ndarray) -> np.ndarray:
    """(I,) ranks from 1. Equal scores are pooled in order of image id, so ranks stand for ids."""
    if ids.dtype.kind in "iu":
        order = ids.argsort()
    else:
        order = np.array(sorted(range(len(ids)), key=lambda row: natural_order(str(ids[row]))))
    return order.argsort() + 1


def _dataset(ids: np.ndarray, columns: dict[str, np.ndarray]) -> hotcoco.COCO:
    # Rows of a matrix go in as buffers: making a Python float of each number would be the
    # slowest step of the evaluation.
    records: list[dict] = [{} for _ in columns["id"]]
    for field, column in columns.items():
        values = column.tolist() if column.ndim == 1 else column
        for record, value in zip(records, values, strict=True):
            record[field] = value
    images = [{"id": id} for id in ids.tolist()]
    categories = [{"id": 1, "name": "person"}]
    return hotcoco.COCO({"images": images, "annotations": records, "categories": categories})


def _pose_columns(poses: list[Poses], ids: np.ndarray) -> dict[str, np.ndarray]:
    found = Poses.concatenate(poses)
    keypoints, boxes = keypoint_rows(found), found.boxes
    if boxes is None:
        x, y = keypoints[:, 0::3], keypoints[:, 1::3]
        boxes = np.column_stack([x.min(axis=1), y.min(axis=1), x.max(axis=1), y.max(axis=1)])
    return {
        "id": np.arange(len(found)) + 1,
        "image_id": ids.repeat([len(part.scores) for part in poses]),
        "category_id": np.ones(len(found), int),
        "keypoints": keypoints,
        "score": found.scores,
        "area": box_areas(boxes),
    }


def _evaluate(
    labelled: hotcoco.COCO, found: hotcoco.COCO, sigmas: list[float], ids: np.ndarray
) -> dict[str, float]:
    evaluation = hotcoco.COCOeval(labelled, found, "keypoints")
    evaluation.params.kpt_oks_sigmas = sigmas
    evaluation.params.img_ids = sorted(ids.tolist())
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summary_lines()  # Fills `stats` without printing.
    figures = [100 * float(value) if value >= 0 else np.nan for value in evaluation.stats]
    return dict(zip(_COLUMNS, figures, strict=True))


def _notes(truth: Annotations) -> tuple[str, ...]:
    if not (guessed := truth.skeleton.guessed_sigmas):
        return ()
    return (
        f"The OKS sigma of {', '.join(guessed)} is a guess ({GUESSED_SIGMA}), and AP depends on "
        "it. Give the category a `sigmas` list to set it.",
    )
