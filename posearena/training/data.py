"""Where a run's datasets are: in folders that the user names, or generated for it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from posearena.datamodules.module import GENERATED
from posearena.datasets.generate import generate
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.recipes.run import Run
from posearena.structures import Annotations
from posearena.training.fingerprints import digest

DataFolders = Path | str | Mapping[str, Path | str] | None


def find_data(run: Run, given: DataFolders, out: Path) -> dict[str, Path]:
    """The folder of each of the run's datasets. Generated scenes go under `out / "data"`, once."""
    names = list(dict.fromkeys(name for stage in run.curriculum for name in stage.datasets))
    if not isinstance(given, Mapping):
        given = {names[0]: given} if given and len(names) == 1 else {}
    folders = {name: Path(given[name]) for name in names if name in given}
    # Labels given under another name must not be passed over in silence for generated ones.
    if GENERATED in names and GENERATED not in given and (folders or not given):
        scenes = run.data.scenes
        folders[GENERATED] = out / "data" / f"scenes-{digest([repr(scenes).encode()])[:8]}"
        generate(folders[GENERATED], "coco", scenes)
    if missing := [name for name in names if name not in folders]:
        options = "--data DIR" if len(names) == 1 else " ".join(f"--data {n}=DIR" for n in missing)
        raise InputError(f"say where the {' and '.join(missing)} data is, with {options}")
    return folders


class Splits(NamedTuple):
    """A run's labels by dataset name. `val` has those datasets that a stage is validated on."""

    train: dict[str, Annotations]
    val: dict[str, Annotations]


def usable_split(folder: Path, split: str) -> Annotations:
    """Find now what would otherwise stop a run part-way."""
    labels = read_split(folder, split)
    what = f"{folder}: the {'training' if split == 'train' else 'validation'} split"
    if not labels.people.posed.any():
        raise InputError(f"{what} has no labelled joints")
    if missing := [path for path in map(labels.path, labels.labelled_images) if not path.exists()]:
        raise InputError(f"{what} lacks {len(missing):,} of its pictures, such as {missing[0]}")
    return labels


def read_splits(
    run: Run, folders: Mapping[str, Path], read: Callable[[Path, str], Annotations] = usable_split
) -> Splits:
    train = {key: read(path, "train") for key, path in folders.items()}
    validated = dict.fromkeys(stage.validated_on for stage in run.curriculum)
    return Splits(train, {key: read(folders[key], "val") for key in validated})
