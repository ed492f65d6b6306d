"""16-bit samples to 8 bits. Cameras often store 10 or 12 bits in them without saying so."""

import numpy as np

USUAL_DEPTHS = (8, 10, 12, 14, 16)
# The pages of a stack and the frames of a video share the greatest depth among so many of them.
DEPTH_SAMPLES = 16


def bit_depth(samples: np.ndarray, stated: int | None = None) -> int:
    """The bits that a (H, W) or (H, W, 3) uint16 picture uses, a few hot pixels aside.

    Values beyond a `stated` depth were scaled up to 16 bits, as the PNG standard asks.
    """
    brightest = np.maximum.reduce(np.atleast_3d(samples).transpose(2, 0, 1).copy())
    hot = min(brightest.size // 100, 16 + brightest.size // 10_000)
    depths = (max(stated, 8), 16) if stated else USUAL_DEPTHS
    return next(depth for depth in depths if np.count_nonzero(brightest > 2**depth - 1) <= hot)


def to_8_bit_rgb(samples: np.ndarray, depth: int) -> np.ndarray:
    """(H, W, 3) uint8 from (H, W) or (H, W, 3) uint16. Values beyond `depth` bits become white."""
    pixels = np.minimum(samples >> (depth - 8), 255).astype(np.uint8)
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def spread(count: int) -> list[int]:
    """Up to `DEPTH_SAMPLES` of the numbers below `count`, evenly spaced from first to last."""
    return np.linspace(0, count - 1, min(count, DEPTH_SAMPLES)).round().astype(int).tolist()
