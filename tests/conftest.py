import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

from posearena.datasets.generate import FORMATS, generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_split

# The commands that tests start fail on our own deprecation warnings, as the tests themselves do.
_HOOK = str(Path(__file__).with_name("child_processes"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_HOOK, os.environ.get("PYTHONPATH")]))


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, and runs under `-m gpu`")
    if config.option.markexpr != "gpu":  # The other tests expect CPU ranks and the CPU's numbers.
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")
    # CUDA does not survive a fork, and nor do macOS's own libraries.
    can_fork = sys.platform == "linux" and os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    if can_fork and not hasattr(config, "workerinput"):
        config.add_cleanup((stack := ExitStack()).close)
        start_fork_server(stack)


def start_fork_server(stack):
    """One for all of pytest's processes, which inherit its address."""
    address = stack.enter_context(tempfile.TemporaryDirectory()) + "/socket"
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-m", "fork_server", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    stack.enter_context(server)
    os.environ["FORK_SERVER"] = address


def pytest_collection_modifyitems(items):
    """The files that need `compared` come first, and so all go to one of pytest's processes.

    The other has the rest to do meanwhile, and does not wait for the training.
    """
    first = {item.path for item in items if "compared" in item.fixturenames}
    items.sort(key=lambda item: item.path not in first)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture(scope="session")
def samples():
    """The folder of real photographs, annotations and reference scores."""
    folder = os.environ.get("POSEARENA_SAMPLES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set POSEARENA_SAMPLES to the folder of real sample data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run the real command line, in a process of its own.

    With `fails=True`, expect a plain message and no traceback. With `fresh=True`, the process is
    no fork of the server, and imports everything itself.
    """

    def run(*arguments, fails=False, fresh=False):
        command = [sys.executable, "-m", "posearena", *map(str, arguments)]
        environment = os.environ | ({"FRESH_PYTHON": "1"} if fresh else {})
        done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
        assert (done.returncode != 0) == fails, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A small generated dataset in the COCO layout."""
    folder = tmp_path_factory.mktemp("scenes")
    generate(folder, "coco", Scenes(train=200, val=11, people=(1, 2), height=(0.7, 0.9)))
    return folder


@pytest.fixture(scope="session")
def quick_recipe(tmp_path_factory):
    """Three of the demo's models, with just enough training to find people."""
    recipe = yaml.safe_load((files("posearena") / "configs/demo.yaml").read_text())
    recipe["budget"] = {"steps": 150}
    recipe["models"] = {name: recipe["models"][name] for name in ("gpn", "mspaf", "mask-rcnn")}
    recipe["data"] |= {"input_size": 96, "crop_size": 64, "curve_images": 4}
    path = tmp_path_factory.mktemp("recipes") / "quick.yaml"
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))
    return path


@pytest.fixture(scope="session")
def compared(cli, quick_recipe, scenes, tmp_path_factory):
    """The output folder of a real `compare`."""
    # It takes over a minute, so pytest's processes share one, in their common folder.
    base = tmp_path_factory.getbasetemp()
    out = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compared"
    with FileLock(out.with_suffix(".lock")):
        if not (out / "report.json").exists():
            cli("compare", quick_recipe, "--data", scenes, "--out", out)
    return out


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """Generated scenes in the curriculum's three formats, by dataset name."""
    root = tmp_path_factory.mktemp("datasets")
    formats = {"coco": "coco", "mpii": "mpii", "posetrack": "posetrack18"}
    for seed, (name, format) in enumerate(formats.items()):
        scenes = Scenes(train=23, val=19, size=(128, 96), people=(2, 3), seed=seed)
        generate(root / name, format, scenes)
    return {name: root / name for name in formats}


@pytest.fixture(scope="session")
def data_options(datasets):
    return [f"--data={name}={folder}" for name, folder in datasets.items()]


@pytest.fixture(scope="session")
def curriculum(tmp_path_factory):
    """A recipe with every kind of stage setting, on the smallest of networks."""
    recipe = {
        "model": {"class_path": "posearena.lightning_modules.GPN"},
        "trunk": {"name": "test_resnet", "width": 16, "pretrained": False},
        "data": {"input_size": 96, "crop_size": 64, "batch_size": 6, "curve_images": 2},
        "trainer": {"accelerator": "cpu", "precision": "32-true"},
        "stages": [
            {"name": "coco", "datasets": {"coco": 1}, "budget": {"steps": 10}, "easy_first": True},
            {
                "name": "video",
                "relabel": {"dataset": "mpii", "joints": ["nose"], "min_score": 0, "min_oks": 0},
                "datasets": {"posetrack": 2, "mpii": 1},
                "budget": {"steps": 30},
                "optimizer": {"learning_rate": 0.001},
                "frozen": ["trunk.body"],
            },
        ],
    }
    path = tmp_path_factory.mktemp("recipes") / "curriculum.yaml"
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))
    return path


@pytest.fixture(autouse=True)
def offline_wandb(monkeypatch, tmp_path):
    """No test may reach a W&B server."""
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.delenv("WANDB_SERVICE", raising=False)  # Each job starts a client of its own.
    for name in "CACHE", "CONFIG", "DATA":
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))


@pytest.fixture(scope="session")
def photographs(samples):
    """The real validation split."""
    return read_split(samples / "coco", "val")


@pytest.fixture(scope="session")
def every_format(tmp_path_factory):
    """A small generated dataset in each format."""
    root = tmp_path_factory.mktemp("datasets")
    for format in FORMATS:
        val, frames = (3, 5) if format.startswith("posetrack") else (12, 1)
        scenes = Scenes(train=1, val=val, frames=frames, size=(160, 120), people=(2, 4))
        generate(root / format, format, scenes)
    return root


@pytest.fixture(scope="session")
def real(samples):
    """Real COCO labels, and three real models' results, best first."""
    folder = samples / "coco/results"
    return folder / "sample250_truth.json", sorted(folder.glob("sample250_model_*.json"))


@pytest.fixture
def gpus(monkeypatch):
    from tests.pretend_gpus import pretend_gpus

    return pretend_gpus(monkeypatch)
