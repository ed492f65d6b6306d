"""The peaks of maps, wherever those are."""

from posearena.decoders.peaks import Peaks, scan
from posearena.inference.arrays import Array, as_numpy, on_host, to_host


def find_peaks(maps: Array, threshold: float, limit: int | None, are_logits: bool = False) -> Peaks:
    """`decoders.peaks.scan` for (K, H, W) float32 maps on any device."""
    if on_host(maps):
        return scan(as_numpy(maps), threshold, limit, are_logits)
    from posearena.inference.device_scan import scan_on_device

    return Peaks(*to_host(*scan_on_device(maps, threshold, limit, are_logits)))
