"""`data convert`: labels of any format, written in another."""

from collections.abc import Iterator
from pathlib import Path

from posearena.errors import InputError
from posearena.files import atomic_folder
from posearena.formats import is_dataset, read_splits
from posearena.formats.base import Format
from posearena.formats.details import losses
from posearena.formats.holdout import split_called, splits_in
from posearena.formats.label_output import label_format
from posearena.outputs import require_new_folder
from posearena.structures import Annotations
from posearena.wording import counted


def convert(
    source: Path | str, out: Path | str, format: str | None = None, category: str | None = None
) -> list[str]:
    """Write the labels in another format, and return notes on what that cannot hold.

    Args:
        source: A dataset's folder, whose training and validation splits are kept, or one file.
        out: A new folder, which gets copies of the pictures; or a new file with the format's
            ending, which names them where they are.
        format: By default, the one of that ending.
        category: The one kind of body to keep.
    """
    source, out = Path(source), Path(out)
    target = label_format(format, out)
    is_file = out.suffix.lower() in target.suffixes and not out.is_dir()
    if not is_file:
        require_new_folder(out, f"{target.name} labels")
    elif out.exists():
        raise InputError(f"{out} exists, and labels are never overwritten. Choose another name")
    splits = read_splits(source, category)
    if is_file and (whole := next(iter(splits.values())).unsplit):
        splits = {"train": whole}
    if is_file and len(splits) > 1:
        raise InputError(
            f"{source} has a training and a validation split, and {out} is one file. Give a "
            "folder for both, or the file of one split"
        )
    if is_file:
        target.write_labels(out, *splits.values())
    else:
        with atomic_folder(out) as folder:
            target.write_dataset(folder, splits)
    return list(_notes(source, splits, target))


def _notes(source: Path, splits: dict[str, Annotations], target: Format) -> Iterator[str]:
    assert target.holds is not None
    for name, labels in splits.items():
        where = f"{name}: " if len(splits) > 1 else ""
        bodies = counted(labels.people.posed.sum(), labels.noun)
        yield f"{where}{bodies} in {counted(len(labels.labelled_images), 'picture')}."
        yield from (f"{where}{note}" for note in labels.notes)
        if lost := losses(labels, target.holds):
            yield f"{where}{target.name} cannot hold {'; '.join(lost)}."
    is_used = any("`test`" in note for labels in splits.values() for note in labels.notes)
    if is_dataset(source) and not is_used and (test := _test_split(source)):
        yield f"{test} is not converted: only the training and validation splits are."


def _test_split(dataset: Path) -> Path | None:
    """A folder, a list or a file of labels that is named so. A picture's name says nothing."""
    folder = dataset if dataset.is_dir() else dataset.parent
    named = (p for depth in ("", "*/") for p in sorted(folder.glob(f"{depth}*[Tt]est*")))
    labelled = (".json", ".slp", ".xml")
    for path in named:
        if split_called(path.stem) == "test" or (
            path.suffix in labelled and splits_in(path.stem) == {"test"}
        ):
            return path
    return None
