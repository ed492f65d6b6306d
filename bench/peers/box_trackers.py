"""Roboflow's `trackers` on a sequence's boxes, and TrackEval's scores."""

from pathlib import Path

import av
import numpy as np
import supervision
import trackers
import trackeval


class Peers:
    def track(self, name: str, settings: dict, boxes: list[np.ndarray], video: Path | None) -> list:
        """Each frame's (N, 5) boxes and scores, to its (M, 5) boxes and track ids."""
        tracker, tracked = getattr(trackers, name)(**settings), []
        frames = av.open(str(video)).decode(video=0) if video else None
        for own in boxes:
            image = next(frames).to_ndarray(format="bgr24") if frames else None
            given = supervision.Detections(own[:, :4], confidence=own[:, 4])
            found = tracker.update(given, image)
            rows = np.column_stack([found.xyxy, found.tracker_id if len(found) else []])
            tracked.append(rows[rows[:, 4] >= 0])
        return tracked

    def score(self, truth: Path, results: Path, names: list[str], benchmark: str = "MOT17") -> dict:
        """The figures of these sequences together, through TrackEval's own reader."""
        quiet = {"PRINT_CONFIG": False}
        dataset = trackeval.datasets.MotChallenge2DBox(
            {
                "GT_FOLDER": str(truth),
                "TRACKERS_FOLDER": str(results.parent),
                "TRACKERS_TO_EVAL": [results.name],
                "TRACKER_SUB_FOLDER": "",
                "SEQ_INFO": dict.fromkeys(names),
                "SKIP_SPLIT_FOL": True,
                "BENCHMARK": benchmark,
                **quiet,
            }
        )
        raw = (dataset.get_raw_seq_data(results.name, name) for name in names)
        data = [dataset.get_preprocessed_seq_data(each, "pedestrian") for each in raw]
        kit, sums = trackeval.metrics, {}
        for metric in kit.HOTA(), kit.CLEAR(dict(quiet)), kit.Identity(dict(quiet)):
            sums |= metric.combine_sequences(dict(enumerate(map(metric.eval_sequence, data))))
        rates = "HOTA", "DetA", "AssA", "IDF1", "MOTA", "MOTP"
        counts = {"switches": "IDSW", "misses": "CLR_FN", "false_positives": "CLR_FP"}
        figures = {name.lower(): 100 * float(np.mean(sums[name])) for name in rates}
        return figures | {ours: int(sums[theirs]) for ours, theirs in counts.items()}
