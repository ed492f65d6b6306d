"""The sparse, batched targets against their dense definitions."""

import numpy as np
import pytest
import torch

from posearena.targets import JointTargets, affinity_fields
from tests.builders import grid, random_batch


@pytest.mark.parametrize("stride", [4, 8])
@pytest.mark.parametrize("seed", range(3))
def test_confidences_and_offsets_belong_to_the_highest_gaussian(seed, stride):
    batch, targets = random_batch(seed, people=12), JointTargets()
    pixels = grid(batch, stride)
    heights = np.zeros((3, 4, *pixels.shape[:2]))
    offsets = np.zeros((*heights.shape, 2))
    for person, joint in batch.labelled.nonzero().tolist():
        crop, joints = batch.owners[person], batch.joints[person].numpy()
        sigma = np.clip(0.06 * float(batch.sizes[person]), 0.8 * stride, 2 * stride)
        distances = np.linalg.norm(pixels - joints[joint], axis=-1) / sigma
        own = np.exp(-(distances**2) / 2) * (distances <= 2.5)
        wins = own > heights[crop, joint]
        heights[crop, joint][wins] = own[wins]
        offsets[crop, joint][wins] = (joints[batch.labelled[person].numpy()].mean(0) - pixels)[wins]
    found, weights = targets.centroid_offsets(batch, stride)
    np.testing.assert_allclose(targets.confidences(batch, stride), heights, atol=1e-5)
    np.testing.assert_allclose(found.unflatten(1, (4, 2)).movedim(2, -1), offsets, atol=1e-4)
    np.testing.assert_array_equal(weights > 0, heights > 0)


@pytest.mark.parametrize("stride", [4, 8])
@pytest.mark.parametrize("seed", range(3))
def test_fields_are_mean_unit_vectors_within_a_cell_of_each_limb(seed, stride):
    batch, limbs = random_batch(seed, people=12), [[0, 1], [1, 2], [3, 0]]
    pixels = grid(batch, stride)
    counts = np.zeros((3, 3, *pixels.shape[:2]))
    sums = np.zeros((*counts.shape, 2))
    for person, crop in enumerate(batch.owners.tolist()):
        for limb, ends in enumerate(limbs):
            if batch.labelled[person, ends].all():
                start, end = batch.joints[person, ends].double().numpy()
                span = end - start
                foot = (
                    start + ((pixels - start) @ span / (span @ span)).clip(0, 1)[..., None] * span
                )
                near = np.linalg.norm(pixels - foot, axis=-1) <= stride
                counts[crop, limb] += near
                sums[crop, limb][near] += span / np.linalg.norm(span)
    fields, on_limb = affinity_fields(batch, torch.tensor(limbs), stride)
    np.testing.assert_array_equal(on_limb, counts > 0)
    expected = sums / counts.clip(1)[..., None]
    np.testing.assert_allclose(fields.unflatten(1, (3, 2)).movedim(2, -1), expected, atol=1e-5)


def test_a_limb_whose_ends_coincide_has_a_finite_field():
    batch = random_batch(0)
    batch.joints[:, 1] = batch.joints[:, 0]
    assert affinity_fields(batch, torch.tensor([[0, 1]]), 4)[0].isfinite().all()


@pytest.mark.parametrize("gap", [0, 3])
def test_only_centroids_that_nearly_coincide_in_one_crop_are_nudged_apart(gap):
    batch = random_batch(0, people=4)
    batch = batch._replace(owners=torch.tensor([0, 0, 0, 1]), labelled=torch.ones(4, 4).bool())
    batch.joints[:] = batch.joints[0] + torch.tensor([0, gap, 50, 0])[:, None, None]
    plain, nudged = (JointTargets(nudge=nudge).centroids(batch) for nudge in (0, 10))
    assert float((nudged[0] - nudged[1]).norm()) == pytest.approx(10, abs=0.01)
    torch.testing.assert_close(nudged[:2].mean(0), plain[:2].mean(0))
    torch.testing.assert_close(nudged[2:], plain[2:])
