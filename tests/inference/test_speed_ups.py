"""What is done for speed alone changes no result."""

from copy import deepcopy
from itertools import count
from threading import Barrier

import numpy as np
import pytest
import torch

from posearena.datamodules.crops import Augmentation, Crops, Draw
from posearena.datasets.generate import generate
from posearena.decoders import PartitionDecoder
from posearena.drawing.scenes import Scenes
from posearena.formats import read_split
from posearena.networks.folding import fold
from posearena.networks.gpn import GPNNetwork
from posearena.networks.trunks import Trunk
from posearena.prefetch import loaded, prefetched
from tests.builders import STAR, small_module


@pytest.mark.parametrize("name", ["paper", "resnet10t", "resnet26", "mobilenetv3_small_050"])
def test_folding_batch_norm_keeps_a_networks_output(name):
    torch.manual_seed(0)
    network = GPNNetwork(3, Trunk(name, 16, pretrained=False), stacks=2).eval()

    def norms(network):
        return [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]

    for norm in norms(network):
        for values in norm.running_mean, norm.running_var, norm.weight, norm.bias:
            torch.nn.init.uniform_(values, 0.5, 1)
    fold(folded := deepcopy(network))
    images = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    with torch.inference_mode():
        torch.testing.assert_close(folded(images), network(images), rtol=1e-3, atol=1e-4)
    assert len(norms(folded)) < len(norms(network))


def test_folding_leaves_shared_layers_right():
    torch.manual_seed(0)
    nn, images = torch.nn, torch.randn(4, 3, 8, 8)
    conv, relu, (one, two, three) = nn.Conv2d(3, 3, 1), nn.ReLU(), map(nn.BatchNorm2d, [3] * 3)
    network = nn.Sequential(conv, one, relu, conv, two, nn.Conv2d(3, 3, 1), relu, three)
    network(5 * images)  # Gives the norms statistics.
    expected = network.eval()(images)
    fold(network)
    torch.testing.assert_close(network(images), expected)


def test_prefetching_keeps_the_order_raises_in_turn_and_stays_a_bounded_way_ahead():
    def failing():
        yield from range(20)
        raise KeyError

    seen = []
    with pytest.raises(KeyError):
        seen.extend(prefetched(failing(), 3))
    assert seen == list(range(20))
    endless = count()
    ahead = prefetched(endless, 3)
    assert next(ahead) == 0
    ahead.close()
    assert next(endless) <= 4


def test_threads_load_at_the_same_time_and_the_order_stays(monkeypatch):
    monkeypatch.setattr("posearena.prefetch.MOST_THREADS", 4)
    together = Barrier(4)

    def load(number):
        if number < 4:
            together.wait(60)
        return 1 / (500 - number)

    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(loaded(load, count(), 16))
    assert seen == [1 / (500 - number) for number in range(500)]


def test_of_large_pictures_fewer_are_read_ahead(monkeypatch):
    monkeypatch.setattr("posearena.prefetch.MOST_THREADS", 2)
    begun, large = [], np.broadcast_to(np.uint8(0), 2**27)  # A quarter of 64 places' bytes.

    def load(number):
        begun.append(number)
        return number, large

    for number, _ in loaded(load, range(200), 64):
        assert number < len(begun) <= number + 1 + 4 + 2  # Each thread may be at one more.
    assert sorted(begun) == list(range(200))


def test_pictures_of_mixed_shapes_share_batches_and_come_back_in_order():
    torch.manual_seed(0)
    estimator, sizes = small_module("gpn", STAR).eval().estimator(64, "32"), []
    estimator.decoder = PartitionDecoder(threshold=0.001, max_people=2)
    estimator.network.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))
    noise = np.random.default_rng(0).integers
    images = [noise(256, size=(64 >> n % 2, 64, 3), dtype=np.uint8) for n in range(10)]
    together = estimator(images)
    assert sizes == [4, 4, 1, 1]
    for image, poses in zip(images, together, strict=True):
        np.testing.assert_allclose(poses.scores, estimator([image])[0].scores, rtol=1e-4)
    assert len({poses.scores[0] for poses in together}) == 10


def test_a_crop_does_not_depend_on_the_one_before_it(tmp_path):
    generate(tmp_path, "coco", Scenes(train=2, val=1))
    labels = read_split(tmp_path, "train")

    def crops():
        return Crops(labels, (64, 64), 128, Augmentation(zoom=(0.3, 3)))

    draws = [Draw(0, 0, (seed,)) for seed in range(12)]
    shared = crops()
    for draw in draws:
        assert np.array_equal(shared[draw].images, crops()[draw].images)
