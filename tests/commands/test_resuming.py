"""An interrupted video goes on. An uninterrupted run is the oracle."""

import os
import shutil

import numpy as np
import pytest

import posearena
from posearena.formats.images import read_image
from posearena.formats.video import VideoWriter
from posearena.inference import BottomUpEstimator

FRAMES, TURN = 30, 8
OPTIONS = {"batch_size": 1, "precision": "32", "min_score": 0.05}


@pytest.fixture
def clip(scenes, tmp_path):
    with VideoWriter(tmp_path / "clip.mp4", 25) as video:
        for number in range(FRAMES):
            video.write(np.roll(read_image(min(scenes.glob("val/*"))), number, 1))
    return video.path


@pytest.fixture
def run(compared, clip, monkeypatch):
    """Gives the passes of the network that a command made, before it was interrupted or done."""
    original = BottomUpEstimator.run_network

    def run(command, out, stop=None, model=compared / "gpn", **options):
        passes = []

        def counted(*given):
            if len(passes) == stop:
                raise KeyboardInterrupt
            passes.append(None)
            return original(*given)

        monkeypatch.setattr(BottomUpEstimator, "run_network", counted)
        try:
            getattr(posearena, command)(model, clip, out, **OPTIONS | options)
        except KeyboardInterrupt:
            assert not out.exists()
        return len(passes)

    return run


@pytest.mark.parametrize("command", ["predict", "track"])
def test_it_goes_on_and_writes_the_same_file(run, command, clip, tmp_path):
    whole, out = tmp_path / "whole.csv", tmp_path / "out.csv"
    assert run(command, whole) == FRAMES
    run(command, out, stop=TURN + 3)
    run(command, out, stop=2 * TURN + 1)
    (journal,) = tmp_path.glob(".*")
    journal.write_bytes(journal.read_bytes()[:-5])  # As if the machine had lost power.
    assert run(command, out) == FRAMES - 2 * TURN
    assert out.read_bytes() == whole.read_bytes() and len(out.read_text().splitlines()) > FRAMES
    assert set(tmp_path.iterdir()) == {clip, whole, out}


def test_other_settings_or_another_video_begin_again(run, clip, tmp_path):
    run("predict", first := tmp_path / "a.csv", stop=TURN + 1)
    assert run("predict", first, input_size=64) == FRAMES
    run("predict", second := tmp_path / "b.csv", stop=TURN + 1)
    os.utime(clip, (0, 0))
    assert run("predict", second) == FRAMES


def test_a_log_beside_the_model_changes_nothing(run, compared, tmp_path):
    (model := tmp_path / "run").mkdir()
    shutil.copy(compared / "gpn/model.ckpt", model)
    run("predict", tmp_path / "a.csv", stop=TURN + 1, model=model)
    (model / "predict.log").write_text("Predicting")
    assert run("predict", tmp_path / "a.csv", model=model) == FRAMES - TURN
