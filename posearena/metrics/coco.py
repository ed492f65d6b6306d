"""COCO's average precision and recall over object keypoint similarity (OKS)."""

import hotcoco
import numpy as np

from posearena.formats.coco.records import origin_and_size
from posearena.formats.coco.results import keypoint_rows
from posearena.formats.coco.writing import as_records, person_records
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
    labelled = _dataset(ids, person_records(truth.people, ids, 1))
    found = _dataset(ids, _pose_records(poses, ids))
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


def _dataset(ids: np.ndarray, records: list[dict]) -> hotcoco.COCO:
    images = [{"id": id, "width": 0, "height": 0} for id in ids.tolist()]
    categories = [{"id": 1, "name": "person"}]
    return hotcoco.COCO({"images": images, "annotations": records, "categories": categories})


def _pose_records(poses: list[Poses], ids: np.ndarray) -> list[dict]:
    if not poses:
        return []
    found = Poses.concatenate(poses)
    keypoints, boxes = keypoint_rows(found), found.boxes
    if boxes is None:
        x, y = keypoints[:, 0::3], keypoints[:, 1::3]
        boxes = np.column_stack([x.min(axis=1), y.min(axis=1), x.max(axis=1), y.max(axis=1)])
    sized = origin_and_size(boxes)
    return as_records(
        id=np.arange(len(found)) + 1,
        image_id=ids.repeat([len(part) for part in poses]),
        category_id=np.ones(len(found), int),
        keypoints=keypoints,
        score=found.scores,
        area=sized[:, 2] * sized[:, 3],
    )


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
