"""Where a run's datasets are: in label sets that the user names, or generated for it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from posearena.datamodules.module import GENERATED
from posearena.datasets.generate import generate
from posearena.errors import InputError
from posearena.formats.label_sets import LabelSets, read_sets, set_paths
from posearena.formats.listed import listed_file
from posearena.recipes.run import Run
from posearena.structures import Annotations
from posearena.training.fingerprints import digest

Data = LabelSets | Mapping[str, LabelSets] | None
Datasets = Mapping[str, tuple[Path, ...]]  # Each one's label sets, by name.


def find_data(run: Run, given: Data, out: Path) -> Datasets:
    """Where each of the run's datasets is. Generated scenes go under `out / "data"`, once."""
    names = list(dict.fromkeys(name for stage in run.curriculum for name in stage.datasets))
    if not isinstance(given, Mapping):
        given = {names[0]: given} if given and len(names) == 1 else {}
    found = {name: set_paths(given[name]) for name in names if name in given}
    # Labels given under another name must not be passed over in silence for generated ones.
    if GENERATED in names and GENERATED not in given and (found or not given):
        scenes = run.data.scenes
        folder = out / "data" / f"scenes-{digest([repr(scenes).encode()])[:8]}"
        generate(folder, "coco", scenes)
        found[GENERATED] = (folder,)
    if missing := [name for name in names if name not in found]:
        options = "--data DIR" if len(names) == 1 else " ".join(f"--data {n}=DIR" for n in missing)
        raise InputError(f"say where the {' and '.join(missing)} data is, with {options}")
    return found


class Splits(NamedTuple):
    """A run's labels by dataset name. `val` has those datasets that a stage is validated on."""

    train: dict[str, Annotations]
    val: dict[str, Annotations]


def usable_split(sets: tuple[Path, ...], split: str, category: str | None) -> Annotations:
    """Find now what would otherwise stop a run part-way."""
    labels = read_sets(sets, split, category)
    where = " and ".join(map(str, sets))
    what = f"{where}: the {'training' if split == 'train' else 'validation'} split"
    if not labels.people.posed.any():
        raise InputError(f"{what} has no labelled joints")
    files = (listed_file(labels, row) for row in labels.labelled_images)
    if missing := [path for path in files if not path.exists()]:
        raise InputError(f"{what} lacks {len(missing):,} of its pictures, such as {missing[0]}")
    return labels


def read_splits(
    run: Run, datasets: Datasets, read: Callable[..., Annotations] = usable_split
) -> Splits:
    category = run.data.category
    train = {key: read(sets, "train", category) for key, sets in datasets.items()}
    validated = dict.fromkeys(stage.validated_on for stage in run.curriculum)
    return Splits(train, {key: read(datasets[key], "val", category) for key in validated})
