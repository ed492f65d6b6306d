"""What keeps a device fed."""

import os
import shutil
from itertools import islice
from types import SimpleNamespace

import pytest
import torch

from posearena.datamodules import Augmentation, DataSettings, PoseDataModule
from posearena.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|workers)")


def loader(folder, **settings):
    zoom = Augmentation(zoom=settings.pop("zoom", (0.2, 2)))
    settings = DataSettings(input_size=96, crop_size=64, augmentation=zoom, **settings)
    data = PoseDataModule.from_folder(folder, settings)
    data.pace = lambda _: 0.0  # One endless epoch.
    return data.train_dataloader()


@pytest.mark.parametrize("settings", [{}, {"workers": 2}, {"cache_gigabytes": 2e-4}], ids=str)
def test_kept_pictures_change_no_crop(datasets, settings):
    found, wanted = (loader(datasets["coco"], **s) for s in (settings, {"cache_gigabytes": 0}))
    for one, other in islice(zip(found, wanted, strict=True), 12):
        assert torch.equal(one.images, other.images)


def test_what_any_worker_decoded_is_not_read_again(datasets, tmp_path):
    folder = shutil.copytree(datasets["coco"], tmp_path / "coco")
    shared, uncached = (loader(folder, workers=n, zoom=(1, 1), cache_gigabytes=n) for n in (2, 0))
    assert len(list(islice(shared, 10))) == 10
    for picture in folder.rglob("*.jpg"):
        picture.unlink()
    assert all(shared.dataset[draws].images.any() for draws in islice(shared.sampler, 10))
    with pytest.raises(InputError):
        next(iter(uncached))


def test_workers_are_divided_among_the_jobs_devices_alone(datasets, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    data = PoseDataModule.from_folder(datasets["coco"])
    strategy = SimpleNamespace(root_device=torch.device("cuda"))
    data.trainer = SimpleNamespace(strategy=strategy, num_devices=2, global_rank=0, world_size=2)
    assert data.train_dataloader().num_workers == 5
