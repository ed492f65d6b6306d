"""The compiled decoders against plain statements of their algorithms."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.cluster.hierarchy import linkage
from scipy.ndimage import maximum_filter

from posearena.decoders import PAFDecoder, PartitionDecoder
from posearena.decoders.paf import field_limbs
from posearena.decoders.partition import cluster_votes
from posearena.decoders.peaks import locate, scan
from posearena.inference.arrays import to_host
from posearena.inference.device_scan import candidates_on_device, scan_on_device
from posearena.inference.regions import highest_peaks
from posearena.structures import COCO, Skeleton
from posearena.structures.maps import Maps
from tests.builders import STAR

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def noise(seed, *shape):
    return np.random.default_rng(seed).random(shape, np.float32)


def as_sets(members):
    return {frozenset(row[row >= 0].tolist()) for row in members}


@pytest.mark.parametrize("limit", [1, 5, 200])
def test_the_scan_finds_the_highest_local_maxima(limit):
    maps = noise(0, 3, 20, 31)
    expected = []
    for k, plane in enumerate(maps):
        cells = np.argwhere((plane == maximum_filter(plane, 3, mode="constant")) & (plane > 0.9))
        expected += sorted(([k, *cell] for cell in cells), key=lambda c: -maps[*c])[:limit]
    assert scan(maps, 0.9, limit).cells.tolist() == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("levels", [3, 1000])
def test_the_torch_scan_agrees_with_the_compiled_one_even_on_plateaus(levels, device):
    maps = (noise(1, 4, 17, 23) * levels).round() / levels
    for limit in 3, 500, None:
        found = scan_on_device(torch.from_numpy(maps).to(device), 0.2, limit)
        for ours, theirs in zip(to_host(*found), scan(maps, 0.2, limit), strict=True):
            np.testing.assert_array_equal(ours, theirs)
    for ours, theirs in zip(
        highest_peaks(torch.from_numpy(maps).to(device)), scan(maps, 0, 1), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_the_scan_reads_logits_and_any_memory_order_alike():
    maps = noise(2, 5, 19, 61)
    logits = torch.from_numpy(maps).logit().permute(1, 2, 0).contiguous().permute(2, 0, 1).numpy()
    expected, found = scan(maps, 0.6, 30), scan(logits, 0.6, 30, are_logits=True)
    assert found.cells.tolist() == expected.cells.tolist()
    np.testing.assert_allclose(found.values, expected.values, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("decoder", [PartitionDecoder(0.8, 6), PAFDecoder(0.8, 6), PAFDecoder(0.8)])
def test_a_batchs_candidates_in_torch_are_the_compiled_ones(decoder, device, monkeypatch):
    monkeypatch.setattr("posearena.inference.device_scan.PAIRS_AT_ONCE", 500)
    channels = 2 * len(field_limbs(COCO) if isinstance(decoder, PAFDecoder) else COCO)
    logits, fields = 3 * noise(3, 3, 17, 9, 11) - 1.4, noise(4, 3, channels, 9, 11) - 0.2
    logits[1] = -9  # An image with nobody in it.
    maps = Maps(torch.from_numpy(logits).to(device), torch.from_numpy(fields).to(device))
    batch = candidates_on_device(maps, decoder, 4, COCO)
    assert [len(found) > 50 for found in batch] == [True, False, True]
    for image, found in enumerate(batch):
        peaks = scan(logits[image], decoder.threshold, decoder.max_people, are_logits=True)
        for name, expected in vars(decoder.candidates(peaks, fields[image], 4, COCO)).items():
            if expected is not None:
                np.testing.assert_allclose(getattr(found, name), expected, atol=1e-4, err_msg=name)
    (nobody,) = candidates_on_device(Maps(*(each[1:2] for each in maps)), decoder, 4, COCO)
    assert not len(decoder.group(nobody, COCO))


def test_a_gaussians_centre_and_height_are_recovered_exactly():
    rows, columns = np.indices((12, 16))
    maps = 0.7 * np.exp(-((columns - 5.3) ** 2 + (rows - 7.55) ** 2) / (2 * 1.3**2))
    found = locate(scan(maps[None].astype(np.float32), 0.1, 5), stride=4)
    assert found.points.tolist() == [pytest.approx([4 * 5.3 + 1.5, 4 * 7.55 + 1.5], abs=1e-4)]
    assert found.scores == pytest.approx([0.7], abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_with_a_fixed_cut_and_equal_weights_clustering_is_scipys_centroid_linkage(seed):
    points = 100 * noise(seed, 60, 2).astype(float)
    clusters = {n: {n} for n in range(60)}
    for step, (a, b, distance, _) in enumerate(linkage(points, "centroid")):
        if distance >= 15:
            break
        clusters[60 + step] = clusters.pop(a) | clusters.pop(b)
    labels = cluster_votes(np.column_stack([points, np.zeros(60), np.ones(60)]), 0.0, 15.0)
    found = {frozenset(np.flatnonzero(labels == label)) for label in labels}
    assert found == set(map(frozenset, clusters.values()))


def plain_partition(candidates, decoder, visiting_order):
    votes, scores = candidates.votes, candidates.scores

    def gap(first, second):
        centres, radii = [], []
        for group in first, second:
            centres.append(np.average(votes[group], 0, scores[group]))
            squares = ((votes - candidates.points)[group] ** 2).sum(1)
            radii.append(np.sqrt(np.average(squares, 0, scores[group])))
        reach = decoder.cut_pixels + decoder.cut * max(radii)
        return (np.linalg.norm(centres[0] - centres[1]) / reach) ** 2

    parts = [[n] for n in range(len(candidates))]
    while len(parts) > 1:
        first, second = min(combinations(parts, 2), key=lambda pair: gap(*pair))
        if gap(first, second) >= 1:
            break
        parts.remove(second)
        first += second

    everyone = []
    for part in parts:
        people = []
        for joint in visiting_order:
            spare, lacking = [n for n in part if candidates.types[n] == joint], list(people)
            while spare and lacking:
                person, n = max(
                    product(lacking, spare),
                    key=lambda p: scores[p[0]].mean() * scores[p[1]] * np.exp(-gap(p[0], [p[1]])),
                )
                lacking.remove(person)
                spare.remove(n)
                person.append(n)
            people += [[n] for n in spare]
        everyone += people
    return set(map(frozenset, everyone))


@pytest.mark.parametrize("seed", range(5))
def test_the_partition_decoder_follows_its_plain_statement(seed):
    decoder, peaks = PartitionDecoder(), scan(noise(seed, 5, 12, 12), 0.5, 5)
    candidates = decoder.candidates(peaks, 30 * noise(seed + 9, 10, 12, 12) - 15, 4, STAR)
    expected = plain_partition(candidates, decoder, visiting_order=range(5))
    assert as_sets(decoder.members(candidates, STAR)) == expected
    assert 5 < len(expected) < 20


def plain_paf(candidates, fields, limbs):
    cells, links = (candidates.points - 1.5) / 4, {}
    for limb, (first, second) in enumerate(limbs):
        ends = (np.flatnonzero(candidates.types == joint) for joint in (first, second))
        for a, b in product(*ends):
            length = np.linalg.norm(cells[b] - cells[a]) + 1e-9
            x, y = np.floor(np.linspace(cells[a], cells[b], 10) + 0.5).astype(int).T
            along = (cells[b] - cells[a]) / length @ fields[2 * limb : 2 * limb + 2, y, x]
            score = max(along.mean() if (along > 0.05).sum() >= 8 else 0, 1 - length / 2)
            if score > 0:
                links[a, b] = score
    people = {n: frozenset([n]) for n in range(len(candidates))}
    for a, b in sorted(links, key=lambda k: -links[k] * np.sqrt(candidates.scores[list(k)].prod())):
        joined = people[a] | people[b]
        if len(set(candidates.types[list(joined)])) == len(joined):
            people |= dict.fromkeys(joined, joined)
    return links, set(people.values())


@pytest.mark.parametrize("seed", range(5))
def test_the_paf_decoder_follows_its_plain_statement(seed):
    decoder, limbs = PAFDecoder(), field_limbs(COCO)
    fields = noise(seed + 9, 2 * len(limbs), 16, 20) - 0.2
    candidates = decoder.candidates(scan(noise(seed, 17, 16, 20), 0.5, 4), fields, 4, COCO)
    links, people = plain_paf(candidates, fields, limbs)
    found = dict(zip(map(tuple, candidates.links), candidates.link_scores, strict=True))
    assert found == pytest.approx(links) and len(links) > 30
    assert as_sets(decoder.members(candidates, COCO)) == people


@pytest.mark.parametrize("decoder", [PartitionDecoder(), PAFDecoder()])
@pytest.mark.parametrize("fill", ["noise", "zeros", "nan"])
def test_max_people_caps_whatever_a_network_outputs(decoder, fill):
    decoder = replace(decoder, max_people=64)
    maps = noise(0, 17 + 50, 128, 128) * {"noise": 1, "zeros": 0, "nan": np.nan}[fill]
    peaks = scan(maps[:17], decoder.threshold, decoder.max_people)
    candidates = decoder.candidates(peaks, maps[17:], 4, COCO)
    poses = decoder.group(candidates, COCO)
    expected = decoder.max_people if fill == "noise" else 0
    assert (len(candidates), len(poses)) == (17 * expected, expected)
    assert np.isfinite(poses.joints).all()


def test_a_skeleton_without_limbs_gets_fields_that_connect_it():
    limbs = field_limbs(Skeleton.from_names("abdc")).tolist()
    assert limbs == [[0, 1], [0, 2], [1, 2], [1, 3], [3, 2]]
