"""Several real processes, over gloo."""

import json
import socket

import pytest
import torch

import posearena
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.recipes.reading import read_recipe
from posearena.training.folder import RunFolder
from tests.builders import SMALL_RCNN
from tests.jobs import start, wandb_sessions, weights

# With the batch norms frozen too, which a CPU cannot synchronise, only rounding may differ.
WITHOUT_NORMS = ["trunk", "confidence.0.hidden", "regression.0.hidden"]


def test_three_ranks_learn_and_score_what_one_does_and_only_the_first_logs(
    cli, curriculum, datasets, data_options, tmp_path
):
    recipe = read_recipe(curriculum)
    for stage in recipe["stages"]:
        stage["frozen"] = WITHOUT_NORMS
    recipe["data"] |= {"batch_size": 7, "curve_images": 2}  # One rank has no image to score.
    (path := tmp_path / "recipe.json").write_text(json.dumps(recipe))
    one, three = tmp_path / "one", tmp_path / "three"
    posearena.fit(path, one, datasets)
    # Forks share a hash seed, which would hide a set that the ranks go through in other orders.
    done = cli("fit", path, *data_options, "--out", three, "--devices", 3, "--wandb", fresh=True)

    torch.testing.assert_close(weights(three), weights(one), rtol=0, atol=1e-4)
    for ours, theirs in zip(
        RunFolder(three).read().history, RunFolder(one).read().history, strict=True
    ):
        assert (ours.loss, ours.ap) == pytest.approx((theirs.loss, theirs.ap), abs=1e-3)
    assert len(list(three.glob("logs/*"))) == 1
    scores = [posearena.evaluate(datasets["posetrack"], run).metrics["ap"] for run in (one, three)]
    assert scores[1] == pytest.approx(scores[0], abs=0.1)
    assert done.stdout.count("Validation AP") == 1

    (records,) = wandb_sessions(three)
    logged = {item.nested_key[0] for record in records for item in record.history.item}
    assert {"loss/confidence", "val/ap", "seconds_waiting_for_data", "val/skeletons"} <= logged
    assert {"stage", "val/coco/ap", "val/coco/skeletons"} <= logged
    settings = {item.key for record in records for item in record.run.config.update}
    assert {"stages", "seed", "versions", "hardware", "data_hashes"} <= settings
    (artifact,) = [record.artifact for record in records if record.HasField("artifact")]
    assert [entry.path for entry in artifact.manifest.contents] == ["model.ckpt"]


def test_two_torchrun_nodes_finish_a_curriculum_in_minutes_on_mostly_empty_pictures(
    curriculum, data_options, tmp_path
):
    generate(tmp_path / "sparse", "coco", Scenes(30, 12, size=(128, 96), people=(0, 1)))
    (recipe := tmp_path / "rcnn.json").write_text(
        json.dumps(read_recipe(curriculum) | {"model": SMALL_RCNN})
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    nodes = [
        start(
            *(
                "--nnodes=2",
                f"--node-rank={node}",
                "--master-addr=127.0.0.1",
                f"--master-port={port}",
            ),
            *(
                "-m",
                "posearena",
                "fit",
                recipe,
                *data_options,
                f"--data=coco={tmp_path / 'sparse'}",
            ),
            *(
                "--out",
                tmp_path / "out",
                "--trainer.num_nodes=2",
                "--minutes=0.05",
                "--batch-size=2",
            ),
            module="torch.distributed.run",
            fresh=False,
        )
        for node in range(2)
    ]
    try:
        assert [node.wait(timeout=300) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    record = RunFolder(tmp_path / "out").read()
    assert record.hardware.endswith("2 devices") and record.history[-1].stage == "video"
    assert "head_top" in posearena.load_estimator(tmp_path / "out").skeleton.joints


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_finish_a_curriculum(cli, curriculum, data_options, tmp_path):
    options = "--devices=2", "--trainer.accelerator=auto", "--precision=auto"
    cli("fit", curriculum, *data_options, "--out", tmp_path, *options)
    assert RunFolder(tmp_path).read().steps == 40
