"""A project's labels, and its predictions as results."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.errors import InputError, naming
from posearena.files import from_common_folder
from posearena.formats.kinds import chosen_kinds
from posearena.formats.records import Records, listed_images
from posearena.formats.results.pairing import paired
from posearena.formats.sleap.project import PREDICTED, USER, Project
from posearena.formats.sleap.relocating import Finder
from posearena.formats.sleap_videos import ITSELF, Video, group_of, package_at
from posearena.formats.stored_pixels import on_square_pixels, stretched, stretches
from posearena.progress import say
from posearena.structures import Annotations, Category, Images, Poses, Skeleton
from posearena.structures.rows import distinct
from posearena.wording import counted

_DEFAULT_NAME = re.compile(r"|.*skeleton.*|.*[/\\.].*", re.IGNORECASE)  # Or that of its file.


def read_labels(path: Path, category: str | None) -> Annotations:
    """The instances that a user placed, and the frames that are marked as negative."""
    project = Project.read(path, USER)
    with naming(path):
        if not len(project.instances) and not (project.negative.any() and project.skeletons):
            only = f", only {counted(project.others, 'predicted instance')}" * bool(project.others)
            raise InputError(f"it has no labels{only}. In SLEAP, a double click makes one a label")
        skeleton, records, categories = _of_kind(project, category)
        rows = np.union1d(project.owners, np.flatnonzero(project.negative))
        rows = np.setdiff1d(rows, _blank_frames(project))
        rows = rows[np.lexsort([project.frame[rows], project.video[rows]])]
        images, owners = _pictures(project, rows, path, Finder(path.parent))
        image_of = np.zeros(len(project.frame), np.int64)
        image_of[rows] = owners
        records = replace(records, image=image_of[records.image])
        # Such names stay when the project moves, and with them the choice of held-out pictures.
        files, root = from_common_folder(images.files.tolist(), path.parent)
        images = replace(images, files=np.array(files, str))
        if not _is_tracked(records, images):
            images = replace(images, sequences=None)
        stretch = stretches(images, root)
        records = replace(
            records,
            joints=stretched(records.joints, stretch[records.image]),
            boxes=stretched(records.boxes.reshape(-1, 2, 2), stretch[records.image]).reshape(-1, 4),
        )
        images = replace(images, sizes=(images.sizes * stretch).round().astype(np.int64))
        notes = [counted(project.others, "predicted instance", "is|are left out of the labels.")]
        supplement = project.supplement
        labels = records.as_labels(
            supplement.completed(skeleton),
            images,
            root,
            categories,
            notes if project.others else [],
            supplement.known_area,
        )
    return supplement.marked(labels)


def read_predictions(path: Path, truth: Annotations) -> Sequence[Poses]:
    project = Project.read(path, PREDICTED)
    if project.others:
        say(f"{path}: its predictions are scored, and not its {counted(project.others, 'label')}")
    with naming(path):
        kinds = [project.skeletons[place][1] for place in project.used_skeletons]
        fitting = [each for each in kinds if set(each.joints) == set(truth.skeleton.joints)]
        skeleton = (fitting or kinds or [truth.skeleton])[0]
        if not fitting and len({frozenset(each.joints) for each in kinds}) > 1:
            raise InputError("its predictions have several skeletons, and none is the labels'")
        parts = [
            project.records(place, skeleton)
            for place, each in zip(project.used_skeletons, kinds, strict=True)
            if set(each.joints) == set(skeleton.joints)
        ]
        records = Records.concatenate([*parts, Records.of([], np.zeros((0, len(skeleton), 2)))])
        finder = Finder(path.parent, *(_folder(each) for each in truth.inputs))
        images, owners = _pictures(project, np.arange(len(project.frame)), path, finder)
        records = replace(records, image=owners[records.image])
        return on_square_pixels(paired(records, images, skeleton, truth), truth)


def _folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _of_kind(project: Project, wanted: str | None) -> tuple[Skeleton, Records, list[Category]]:
    """A skeleton's name is its category's. Merged projects repeat one in another order."""
    used = project.used_skeletons or [0]
    names = [project.skeletons[place][0] for place in used]
    joints = [frozenset(project.skeletons[place][1].joints) for place in used]
    if len(set(joints)) == 1:
        usual = project.supplement.category or "animal"
        names = [usual if _DEFAULT_NAME.fullmatch(name) else name for name in names]
    elif len(set(names)) < len(set(zip(names, joints, strict=True))):
        names = [f"{name}-{place}" for name, place in zip(names, used, strict=True)]
    kept = chosen_kinds(names, joints, wanted)
    skeleton = Skeleton.union([project.skeletons[used[n]][1] for n in kept])
    kinds, owners = distinct(names[n] for n in kept)
    parts = [project.records(used[n], skeleton) for n in kept]
    parts = [replace(p, category=np.full(len(p), n)) for p, n in zip(parts, owners, strict=True)]
    categories = [Category(number, name) for number, name in enumerate(kinds, 1)]
    return skeleton, Records.concatenate(parts), categories


def _blank_frames(project: Project) -> np.ndarray:
    """Those whose instances have no visible point. They are unfinished, and no background."""
    seen = [project.records(n, project.skeletons[n][1]).image for n in project.used_skeletons]
    return np.setdiff1d(project.owners, np.concatenate([*seen, np.flatnonzero(project.negative)]))


def _pictures(
    project: Project, rows: np.ndarray, path: Path, finder: Finder
) -> tuple[Images, np.ndarray]:
    """The pictures of these frames, by absolute paths, and each frame's place among them."""
    used = np.unique(project.video[rows]).tolist()
    located = {n: _located(project.videos[n], path, finder) for n in used}
    keys, sizes, sequences = [], [], []
    for n, frame in zip(project.video[rows].tolist(), project.frame[rows].tolist(), strict=True):
        files, is_list = located[n]
        if frame < 0 or (is_list and frame >= len(files)):
            raise InputError(f"it has labels for frame {frame} of {len(files)} listed pictures")
        keys.append((files[frame], -1) if is_list else (files[0], frame))
        shape = project.videos[n].backend.shape or []
        # A list has the shape of its first picture, which the others need not have.
        is_known = len(shape) == 4 and all(shape[1:3]) and not (is_list and frame)
        sizes.append(shape[2:0:-1] if is_known else [0, 0])
        sequences.append(f"video{n}")
    pictures, owners = distinct(keys)
    firsts = np.unique(owners, return_index=True)[1]
    frames = np.array([frame for _, frame in pictures], np.int64)
    images = listed_images(
        [file for file, _ in pictures],
        sizes=np.array(sizes, np.int64).reshape(-1, 2)[firsts],
        sequences=np.array(sequences, str)[firsts],
    )
    return replace(images, frames=frames if (frames >= 0).any() else None), owners


def _located(video: Video, path: Path, finder: Finder) -> tuple[list[str], bool]:
    """The video's one path or its pictures' many, and whether it is a list of pictures."""
    stored, group = video.backend, group_of(video.backend.dataset or "")
    if stored.is_packaged:
        named = None if stored.paths == [ITSELF] else finder.find(stored.paths[0])
        package = (named or path).absolute()
        if held := package_at(package).videos.get(group):
            return [f"{package.as_posix()}/{name}" for name in held.names], held.lists_pictures
        if (stored := video.original).is_packaged:
            return [(finder.expected(stored.paths[0]) / group).as_posix()], False
    found = (finder.find(each) or finder.expected(each) for each in stored.paths)
    return [each.as_posix() for each in found], stored.lists_pictures


def _is_tracked(records: Records, images: Images) -> bool:
    """Tracks on frames far apart tell animals from each other, but are nothing to track."""
    if not len(records) or np.isnan(records.track_ids).any():
        return False
    frames = np.empty(0) if images.frames is None else images.frames[images.frames >= 0]
    return len(frames) < 2 or bool(np.mean(np.diff(frames) == 1) > 0.5)
