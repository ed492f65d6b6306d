"""sleap-nn's bottom-up decoder: local peaks, then grouping along a tree of limbs."""

import numpy as np
import torch
from sleap_nn.inference.ops.paf import PAFScorer
from sleap_nn.inference.ops.peaks import find_local_peaks

from bench.clock import Timed, timed


class Decoder:
    def __init__(self, joints: list[str], limbs: list[tuple[str, str]], stride: int) -> None:
        # By default it penalises limbs longer than a quarter of the picture, which costs AP here.
        self.scorer = PAFScorer(joints, limbs, stride, max_edge_length_ratio=1.0)
        self.stride = stride

    @torch.inference_mode()
    def decode(self, confidences: np.ndarray, fields: np.ndarray, repeats: int) -> Timed:
        """(K, H, W) and (H, W, 2L) maps to (N, K, 2) joints, (N, K) and (N,) scores."""
        maps = torch.from_numpy(confidences)[None], torch.from_numpy(fields)[None]
        seconds, found = timed(lambda: self._people(*maps), repeats)
        joints, joint_scores, scores = (np.asarray(part[0], float) for part in found[:3])
        # sleap-nn puts a cell on the first of its pixels, and these maps put it amid them.
        return Timed(seconds, (joints + (self.stride - 1) / 2, np.nan_to_num(joint_scores), scores))

    def _people(self, confidences: torch.Tensor, fields: torch.Tensor) -> tuple:
        cells, heights, _, kinds = find_local_peaks(confidences, refinement="integral")
        return self.scorer.predict(fields, [cells * self.stride], [heights], [kinds])
