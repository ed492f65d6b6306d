"""`CollectedData` tables as labels, and analysis tables as results."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.errors import InputError, naming
from posearena.files import first_holding
from posearena.formats.dlc.projects import LABELLED, Project, project_folder
from posearena.formats.dlc.tables import LANDMARKS, TRACKED, UNTRACKED, Table
from posearena.formats.records import Records, find_root, listed_images
from posearena.formats.results.pairing import paired
from posearena.formats.stored_pixels import on_square_pixels
from posearena.structures import Annotations, Category, Poses, Skeleton
from posearena.wording import counted

_FRAME = re.compile(r"(?:(.+)#)?([0-9]{1,12})")  # Of the table's video, or of one that it names.


def read_file(path: Path) -> Annotations:
    return _labels({path: Table.read(path)}, Project.around(path.parent), [], [])


def read_folders(folders: Sequence[Path]) -> Annotations:
    project, notes = Project.around(folders[0]), list[str]()
    # Version 2.2 trained on crops, which it kept beside the pictures that they were cut from.
    names = {folder.name for folder in folders}
    whole = [each for each in folders if each.name not in {f"{name}_cropped" for name in names}]
    if len(whole) < len(folders):
        notes.append("Folders that end in `_cropped` repeat the others, and are left out.")
    if project.videos and (unlisted := {each.name for each in whole} - project.videos):
        notes.append(f"Also read, though not in `video_sets`: {', '.join(sorted(unlisted))}.")
    tables = dict(project.table_of(folder, notes) for folder in whole)
    return _labels(tables, project, project.parts, notes)


def _labels(
    tables: dict[Path, Table], project: Project, wanted: list[str], notes: list[str]
) -> Annotations:
    """`wanted` are the body parts to keep, if the tables have them all."""
    parts = list(dict.fromkeys(part for table in tables.values() for part in table.parts))
    if wanted and set(wanted) <= set(parts):
        if dropped := [part for part in parts if part not in wanted]:
            notes.append(f"No longer in config.yaml, and left out: {', '.join(dropped)}.")
        parts = wanted
    if landmarks := sorted({part for table in tables.values() for part in table.landmarks}):
        notes.append(
            f"The unique body parts, of the individual `{LANDMARKS}`, are landmarks and are left "
            f"out: {', '.join(landmarks)}."
        )
    first = next(iter(tables))
    with naming(first):
        skeleton = Skeleton.from_names(parts, [e for e in project.limbs if set(e) <= set(parts)])
    pictures, blank = dict[str, np.ndarray](), 0
    for path, table in tables.items():
        with naming(path):
            joints = skeleton.take(_joints(table), Skeleton.from_names(table.parts), np.nan)
            joints = joints.reshape(*table.present.shape, len(skeleton), 2)
            blank += _add_pictures(pictures, _files(path, table), joints)
    if blank:
        notes.append(counted(blank, "picture", "has|have no label yet, and is|are left out."))
    counts = list(map(len, pictures.values()))
    joints = np.concatenate([np.zeros((0, len(skeleton), 2)), *pictures.values()])
    images, supplement = listed_images(list(pictures)), project.supplement
    root = project_folder(first.parent)
    with naming(first):
        labels = Records.of(np.arange(len(counts)).repeat(counts), joints).as_labels(
            supplement.completed(skeleton),
            images,
            first_holding([root], list(pictures)) or find_root(first, images.files),
            [Category(1, supplement.category or "animal")],
            notes,
            supplement.known_area,
        )
    return replace(supplement.marked(labels), inputs=tuple(tables))


def _joints(table: Table) -> np.ndarray:
    """(R A, K, 2) pixels."""
    return table.values[..., :2].reshape(-1, len(table.parts), 2)


def _add_pictures(pictures: dict[str, np.ndarray], files: list[str], joints: np.ndarray) -> int:
    """Add each row's labelled animals, from (R, A, K, 2) pixels. Returns the rows with none."""
    posed = ~np.isnan(joints).all(axis=(2, 3))
    for row in np.flatnonzero(posed.any(axis=1)):
        if not files[row] or _FRAME.fullmatch(files[row]):
            raise InputError(f"a row is labelled {files[row]!r}, where a picture's path should be")
        own = joints[row, posed[row]]
        if not np.array_equal(pictures.setdefault(files[row], own), own, equal_nan=True):
            raise InputError(f"{files[row]} is labelled twice, in different ways")
    return int((~posed.any(axis=1)).sum())


def _files(path: Path, table: Table) -> list[str]:
    """Each picture's path from the project. A folder that was renamed still has its pictures."""
    files = [row[max(row.rfind(f"/{LABELLED}/") + 1, 0) :] for row in table.rows]
    folders, names = ({file.rpartition("/")[n] for file in files} for n in (0, 2))
    if len(folders) > 1 or not first_holding([path.parent], list(names)):
        return files
    own = "" if project_folder(path.parent) == path.parent else f"{LABELLED}/{_name(path.parent)}/"
    return [own + file.rpartition("/")[2] for file in files]


def _name(folder: Path) -> str:
    return folder.name if folder.parent.name == LABELLED else folder.resolve().name


def read_analysis(path: Path, truth: Annotations) -> Sequence[Poses]:
    """DeepLabCut names the file after the video and then the scorer."""
    table = Table.read(path)
    video, scorer, _ = path.stem.partition(table.scorer)
    video = video if scorer else ""
    frames = [_FRAME.fullmatch(row) for row in table.rows]
    files = [f[1] or video if f else row for f, row in zip(frames, table.rows, strict=True)]
    images = listed_images(files, frames=np.array([int(f[2]) if f else -1 for f in frames], int))
    rows, individuals = np.nonzero(table.present)
    values = table.values[rows, individuals]
    # Pictures need not be of a video, so there only posearena's own names show identities.
    first = table.individuals[0]
    are_tracks = not first.startswith(UNTRACKED) if all(frames) else first.startswith(TRACKED)
    records = Records.of(
        rows,
        values[..., :2],
        joint_scores=values[..., 2],
        track_ids=np.where(are_tracks, individuals, np.nan),
    )
    with naming(path):
        if len(set(table.rows)) < len(table.rows):
            twice = Counter(table.rows).most_common(1)[0][0]
            raise InputError(f"it has two rows for {twice!r}")
        poses = paired(records, images, Skeleton.from_names(table.parts), truth)
    return on_square_pixels(poses, truth)
