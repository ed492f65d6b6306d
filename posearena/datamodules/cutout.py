"""Hiding some joints, so that a network must place them by the rest of the body."""

import numpy as np

from posearena.targets import Batch

SIDES = 0.15, 0.4  # Of a patch, in sizes of the body.


def cut_out(crop: Batch, count: int, rng: np.random.Generator) -> None:
    """Cover `count` labelled joints of a batch of one with patches of its own pixels, in place."""
    pixels, labelled = crop.images[0].numpy(), np.argwhere(crop.labelled.numpy())
    size = np.array(pixels.shape[1::-1])
    for person, joint in rng.permutation(labelled)[:count]:
        half = crop.sizes[person].item() * rng.uniform(*SIDES, 2) / 2
        centre = crop.joints[person, joint].numpy() + half * rng.uniform(-0.8, 0.8, 2)
        (x0, y0), (x1, y1) = corners = np.clip([centre - half, centre + half], 0, size).astype(int)
        x, y = rng.integers(size - (corners[1] - corners[0]) + 1)
        pixels[y0:y1, x0:x1] = pixels[y : y + y1 - y0, x : x + x1 - x0]
