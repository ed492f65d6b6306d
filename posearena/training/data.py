"""Where a run's dataset is: in a folder that the user names, or generated for it."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from posearena.datamodules import DataSettings
from posearena.datamodules.module import GENERATED
from posearena.datasets.generate import generate
from posearena.errors import InputError

DataFolders = Path | str | Mapping[str, Path | str] | None


def find_data(settings: DataSettings, folders: DataFolders, out: Path) -> Path:
    """The dataset's folder. Generated scenes are written under `out / "data"`, once."""
    folder = folders.get(settings.dataset) if isinstance(folders, Mapping) else folders
    if folder is not None:
        return Path(folder)
    if settings.dataset != GENERATED or folders:
        raise InputError(f"say where the {settings.dataset} data is, with --data DIR")
    name = hashlib.sha256(repr(settings.scenes).encode()).hexdigest()[:8]
    folder = out / "data" / f"scenes-{name}"
    generate(folder, "coco", settings.scenes)
    return folder
