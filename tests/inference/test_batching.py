"""However pictures are batched, and on whatever device, each gets the poses that it gets alone."""

from copy import deepcopy
from functools import cache
from itertools import batched, chain, count, islice

import numpy as np
import pytest
import torch

from posearena.errors import InputError
from posearena.inference import Testing
from posearena.inference.batching import (
    BATCHES_PER_WINDOW,
    DEVICE_WINDOW_BYTES,
    Batching,
    device_batch_size,
)
from posearena.inference.detectors import DetectorSettings
from posearena.inference.detectors.rcnn import RCNNDetector
from posearena.inference.inputs import Request
from posearena.inference.wrappers import Detected, Refined, tested
from posearena.lightning_modules import TwoStage
from posearena.networks.trunks import Trunk
from posearena.structures.rows import filled
from tests.builders import STAR, small_module

GAP = InputError("unreadable")
PARADIGMS = ["gpn", "mspaf", "mask-rcnn", "two-stage"]


def mixed_items(total):
    """Pairs of a number and a shape, some of which are rare, and gaps."""
    shapes = np.random.default_rng(0).geometric(0.4, total).tolist()
    return [GAP if n % 13 == 5 else (n, shape) for n, shape in enumerate(shapes)]


def batches_of(batching, items):
    seen = []

    def work(batches):
        for batch in batches:
            seen.append(batch)
            yield batch

    assert list(batching.map(work, items, lambda item: item[1])) == items
    return seen


@pytest.mark.parametrize("on_cpu", [True, False])
@pytest.mark.parametrize("size", [1, 3, 32])
def test_a_batch_has_one_shape_and_spans_no_more_than_a_window(size, on_cpu):
    for batch in batches_of(Batching(size, on_cpu), mixed_items(3000)):
        numbers, shapes = zip(*batch, strict=True)
        assert len(batch) <= size and len(set(shapes)) == 1
        assert numbers[-1] - numbers[0] < BATCHES_PER_WINDOW * size


def test_off_the_cpu_most_pictures_are_in_full_batches():
    sizes = list(map(len, batches_of(Batching(32, on_cpu=False), mixed_items(3000))))
    assert 32 * sizes.count(32) > 0.9 * sum(sizes)


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_cpus_batches_are_the_same_however_the_turns_are_shared(ranks):
    batching, items = Batching(4, on_cpu=True), mixed_items(300)
    turns = list(batched(items, batching.turn))
    shares = (list(chain(*turns[rank::ranks])) for rank in range(ranks))
    shared = chain(*(batches_of(batching, own) for own in shares))
    assert sorted(shared) == sorted(batches_of(batching, items))


def test_a_rare_shape_holds_up_no_more_than_a_windows_bytes():
    frame, numbers = np.broadcast_to(np.uint8(0), (2160, 3840, 3)), count()
    items = ((n, frame) for n in numbers)
    next(Batching(32, on_cpu=False).map(iter, items, lambda item: item[0] == 0))
    assert next(numbers) == DEVICE_WINDOW_BYTES // frame.nbytes + 1


def test_batches_come_in_few_sizes_and_shrink_as_inputs_grow():
    sizes = {number: filled(number, 100) for number in range(1, 101)}
    assert set(sizes.values()) == {1, 2, 4, 8, 16, 32, 64, 96, 100}
    assert all(number <= size < 2 * number for number, size in sizes.items())
    sides = 32, 640, 800, 1333, 4096
    assert [device_batch_size(side, 80e9) for side in sides] == [64, 32, 16, 4, 1]


@cache
def untrained(name):
    torch.manual_seed(0)
    if name == "two-stage":
        module = TwoStage(STAR, Trunk("resnet10t", 16, pretrained=False), size=(32, 64))
    else:
        module = small_module(name, STAR)
    for layer in module.modules():  # Untrained maps are otherwise too flat to have a clear peak.
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return module.eval()


def estimator_of(name, device="cpu", mirror=True):
    testing = Testing(mirror=mirror)
    if name in ("gpn", "mspaf"):
        scales = (1, 1.5) if mirror else (1,)
        testing = Testing(scales, mirror, decoding={"threshold": 0.001, "max_people": 3})
    return tested(deepcopy(untrained(name)).to(device).estimator(64, "32"), testing)


def pictures(total=11):
    """Noise of three shapes, with none to three boxes each."""
    rng = np.random.default_rng(0)
    images = [rng.integers(256, size=[(64, 64, 3), (30, 64, 3), (64, 64, 3), (64, 20, 3)][n % 4],
                           dtype=np.uint8) for n in range(total)]  # fmt: skip
    people = np.array([[2, 3, 18, 28, 0.9], [5, 1, 19, 15, 0.8], [1, 14, 12, 29, 0.7]])
    return images, [people[: n % 5] for n in range(total)]


def given(name, boxes):
    return boxes if name in ("mask-rcnn", "two-stage") else None


def assert_same_poses(found, expected):
    assert sum(map(len, expected)) > len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.scores, theirs.scores, rtol=1e-3)
        np.testing.assert_allclose(ours.joints, theirs.joints, atol=0.05)


@cache
def alone(name, mirror=True):
    estimator, (images, boxes) = estimator_of(name, mirror=mirror), pictures()
    estimator.batch_size = 1
    return estimator(images, given(name, boxes))


@pytest.mark.parametrize("name", PARADIGMS)
def test_filled_and_overlapped_batches_give_each_picture_its_own_poses(name):
    estimator, (images, boxes), sizes = estimator_of(name), pictures(), set()
    assert_same_poses(estimator(images, given(name, boxes)), alone(name))
    estimator.runtime.on_cpu, estimator.batch_size = False, 8
    estimator.network.register_forward_pre_hook(lambda _, inputs: sizes.add(len(inputs[0])))
    assert_same_poses(estimator(images, given(name, boxes)), alone(name))
    # Of 6, 3 and 2 pictures; or of the 15 people in the first 8 pictures, and the 6 in the rest.
    assert sizes == ({16, 8} if name == "two-stage" else {8, 4, 2})


@pytest.mark.parametrize(
    ("timed", "size", "expected"), [(False, 2, "nndndd"), (True, 2, "ndndnd"), (False, 1, "nd" * 6)]
)
def test_the_next_batch_is_launched_before_one_is_decoded(timed, size, expected):
    estimator, steps = estimator_of("gpn", mirror=False), []
    estimator.runtime.on_cpu, estimator.timed, estimator.batch_size = False, timed, size
    decode = estimator.decode_batch
    estimator.network.register_forward_pre_hook(lambda *_: steps.append("n"))
    estimator.decode_batch = lambda outputs: steps.append("d") or decode(outputs)
    estimator([pictures(1)[0][0]] * 6)
    assert "".join(steps) == expected
    assert min(estimator.seconds[stage] for stage in ("prepare", "network", "decode")) > 0


def test_a_live_cameras_frame_is_answered_before_the_next_is_taken():
    estimator, numbers, (image,) = estimator_of("gpn"), count(), pictures(1)[0]
    estimator.runtime.on_cpu, estimator.batch_size = False, 1
    assert len(list(islice(estimator.stream(image for _ in numbers), 3))) == next(numbers)


def test_a_gap_keeps_its_place_and_costs_no_other_picture():
    requests = list(map(Request, pictures()[0]))
    found = list(estimator_of("gpn").run([GAP, *requests[:5], GAP, *requests[5:], GAP]))
    assert [n for n, each in enumerate(found) if each is GAP] == [0, 6, 13]
    assert_same_poses([each.poses for each in found if each is not GAP], alone("gpn"))


def test_cudnn_does_not_autotune_for_an_estimator_and_does_again_afterwards(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    estimator, seen = estimator_of("gpn"), set()
    estimator.network.register_forward_pre_hook(lambda *_: seen.add(torch.backends.cudnn.benchmark))
    for _ in estimator.stream(pictures(2)[0]):
        assert torch.backends.cudnn.benchmark
    assert seen == {False}


def detector_on(device):
    settings = DetectorSettings("untrained", min_score=0, max_people=3, proposals=10)
    return RCNNDetector(settings, [estimator_of("mask-rcnn", device).core])


@pytest.fixture
def exact_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.usefixtures("exact_float32")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_detector_and_a_refiner_give_the_same_in_batches(device):
    def wrapped(name, device, size):
        estimator = estimator_of(name, device)
        if name == "gpn":
            estimator = Refined(estimator, estimator_of("two-stage", device))
            estimator.refiner.batch_size = size
        else:
            estimator = Detected(estimator, detector_on(device))
            estimator.detector.batch_by(size)
            estimator.detector.members[0].runtime.on_cpu &= size == 1
        estimator.batch_size = size
        return estimator(pictures(7)[0])

    for name in "gpn", "two-stage":
        assert_same_poses(wrapped(name, device, 8), wrapped(name, "cpu", 1))


@pytest.mark.gpu
@pytest.mark.usefixtures("exact_float32")
@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("name", PARADIGMS)
def test_a_gpu_finds_the_cpus_poses_at_any_batch_size(name, mirror):
    estimator, (images, boxes) = estimator_of(name, "cuda", mirror), pictures()
    for size in estimator.batch_size, 1, 2, 5:
        estimator.batch_size = size
        # Many batches in flight would show a race between the streams.
        found = estimator(3 * images, given(name, 3 * boxes))
        assert_same_poses(found, 3 * alone(name, mirror))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["gpn", "mspaf", "two-stage"])
def test_launching_a_batch_never_waits_for_the_gpu(name):
    estimator, (images, boxes) = estimator_of(name, "cuda"), pictures()
    requests = [Request(images[n], boxes[n]) for n in (0, 2, 4)]
    expected = list(estimator.run(requests))  # Constants are sent the first time.
    torch.cuda.set_sync_debug_mode("error")
    try:
        estimator.launch(job := estimator.prepare(requests))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(estimator.collect(job)) == len(expected)
