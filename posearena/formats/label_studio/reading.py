"""A Label Studio export as the annotation table."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.exports import PIXEL_DECIMALS, completed, picture_table
from posearena.formats.kinds import chosen_kinds
from posearena.formats.label_studio.grouping import Body, bodies_of, regions_of
from posearena.formats.label_studio.pictures import picture_paths
from posearena.formats.label_studio.tasks import Task, read_tasks
from posearena.formats.probe import Probe
from posearena.formats.records import NO_BOX, Records
from posearena.formats.supplement import KEY, Supplement
from posearena.structures import Annotations, Category, Skeleton
from posearena.wording import counted

JOINTS_KEY = f"{KEY}_joints"  # In a task's `meta`: their order, which an export does not give.


def read_labels(probe: Probe) -> Annotations:
    notes: list[str] = []
    tasks = read_tasks(probe, notes)
    with naming(probe.path):
        return _table(tasks, probe, notes)


def _table(tasks: list[Task], probe: Probe, notes: list[str]) -> Annotations:
    meta = next((task.meta for task in tasks if KEY in task.meta), {})
    supplement, declared = Supplement.parse(meta.get(KEY)), _declared_joints(meta)
    bodies, mentioned = _bodies(tasks, declared)
    if not declared:
        notes.append("The joints are in the order of their first mention.")
    labelled = [body.box.label for _, body in bodies if body.box and body.joints]
    # A body with no box is of the only kind, if there is just one.
    only = labelled[0] if len(set(labelled)) == 1 else ""
    usual = only or supplement.category or "animal"
    names = [(body.box and body.box.label) or usual for _, body in bodies]
    joints_of: dict[str, set[str]] = {}
    for name, (_, body) in zip(names, bodies, strict=True):
        if body.joints:
            joints_of.setdefault(name, set()).update(body.joints)
    if others := sum(name not in joints_of for name in names):
        notes.append(
            counted(others, "box", "is|are of a label with no poses, and is|are left out.")
        )
    joints_of = dict(sorted(joints_of.items())) or {usual: set()}

    # Kinds that have any joint in common are taken to have one skeleton.
    sets = list(joints_of.values())
    families = [next((n for n, other in enumerate(sets) if own & other), 0) for own in sets]
    places = chosen_kinds(list(joints_of), families, probe.category)
    kinds = [Category(number, name) for number, name in enumerate(joints_of, 1)]
    chosen = {kinds[place].name: index for index, place in enumerate(places)}
    foreign = set().union(*sets) - set().union(*(sets[place] for place in places))
    joints = [joint for joint in mentioned if joint not in foreign]
    skeleton = completed(Skeleton.from_names(joints), supplement, next(iter(chosen)), notes)

    kept = [n for n, name in enumerate(names) if name in chosen]
    records = _records([bodies[n] for n in kept], joints)
    records = replace(records, category=np.array([chosen[names[n]] for n in kept], np.int64))
    paths = picture_paths([task.picture for task in tasks], probe.path)
    images, root = picture_table(paths, probe.path.parent, sizes=_sizes(tasks))
    categories = [kinds[place] for place in places]
    table = records.as_labels(skeleton, images, root, categories, notes, supplement.known_area)
    left_out = tuple(kind for kind in kinds if kind.name not in chosen)
    return supplement.marked(replace(table, other_categories=left_out))


def _declared_joints(meta: dict[str, Any]) -> list[str]:
    try:
        return msgspec.convert(meta.get(JOINTS_KEY, []), list[str])
    except msgspec.ValidationError as error:
        raise InputError(f"`{JOINTS_KEY}`: {error}") from None


def _bodies(tasks: list[Task], declared: list[str]) -> tuple[list[tuple[int, Body]], list[str]]:
    """Each body after the row of its task, and the names of all the joints."""
    regions = []
    for task in tasks:
        with naming(task.picture):
            regions.append(regions_of(task.results))
    points = (region.label for each in regions for region in each.values() if region.is_point)
    if not (joints := list(dict.fromkeys([*declared, *points]))):
        raise InputError(
            "it is a Label Studio export with no key points in any submitted annotation. "
            "Predictions and drafts are not labels"
        )
    bodies = []
    for row, (task, own) in enumerate(zip(tasks, regions, strict=True)):
        with naming(task.picture):
            bodies += [(row, body) for body in bodies_of(task.results, own, len(joints) == 1)]
    return bodies, joints


def _records(bodies: list[tuple[int, Body]], joints: list[str]) -> Records:
    points = [[body.joints.get(joint, (np.nan, np.nan)) for joint in joints] for _, body in bodies]
    boxes = [body.box.place if body.box else NO_BOX for _, body in bodies]
    return Records.of(
        [row for row, _ in bodies],
        np.reshape(points, (len(bodies), len(joints), 2)).round(PIXEL_DECIMALS),
        boxes=np.reshape(boxes, (-1, 4)).round(PIXEL_DECIMALS),
    )


def _sizes(tasks: list[Task]) -> np.ndarray:
    """(I, 2) as the first region has them. A picture with none does not say."""
    sizes = np.zeros((len(tasks), 2), np.int64)
    for row, task in enumerate(tasks):
        listed = ((each.original_width or 0, each.original_height or 0) for each in task.results)
        sizes[row] = next((size for size in listed if 0 < min(size) <= max(size) < 1e9), 0)
    return sizes
