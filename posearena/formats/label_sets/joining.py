"""Several annotation tables of one skeleton as one, to train on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posearena.structures import Annotations, Images, People, Polygons

JOINED = "joined"  # The `format` of such a table.


def joined(tables: Sequence[Annotations], lead: Annotations) -> Annotations:
    """Their pictures in turn, under absolute paths. Ids and sequences begin with a table's place.

    Args:
        tables: All on the skeleton of `lead`.
        lead: The one of them that names the categories. A body of any other name is of its first.
    """
    starts = np.cumsum([0, *map(len, tables)]).tolist()
    people = [_people(table, start, lead) for table, start in zip(tables, starts, strict=False)]
    return Annotations(
        lead.skeleton,
        Images.concatenate([_images(table, place) for place, table in enumerate(tables)]),
        People.concatenate(people),
        _regions([table.ignore_regions for table in tables], starts),
        JOINED,
        # A benchmark's own protocol reads columns that other labels lack.
        lead.protocol if all(table.protocol == lead.protocol for table in tables) else "coco",
        categories=lead.categories,
        model_labelled=tuple({j: None for table in tables for j in table.model_labelled}),
        derived_boxes=any(table.derived_boxes for table in tables),
        inputs=tuple(path for table in tables for path in table.inputs),
    )


def without_places(labels: Annotations) -> Annotations:
    """For hashing: a table that stays the same when any of the sets that it joins is moved."""
    if labels.format != JOINED:
        return labels
    return replace(labels, images=replace(labels.images, files=labels.images.ids))


def _images(table: Annotations, place: int) -> Images:
    images, root = table.images, table.root.absolute()
    frames = np.full(len(table), -1) if images.frames is None else images.frames
    return replace(
        images,
        ids=f"{place}-" + images.ids.astype(str),
        files=np.array([str(root / file) for file in images.files.tolist()], str),
        sequences=None if images.sequences is None else f"{place}-" + images.sequences,
        labelled=np.isin(np.arange(len(table)), table.labelled_images),
        frames=frames,
    )


def _people(table: Annotations, start: int, lead: Annotations) -> People:
    people, category = table.people, None
    if lead.categories[1:]:
        known = {each.name: place for place, each in enumerate(lead.categories)}
        places = np.array([known.get(each.name, 0) for each in table.categories])
        category = places[[0] * len(people) if people.category is None else people.category]
    return replace(people, image=people.image + start, category=category)


def _regions(parts: Sequence[Polygons], starts: Sequence[int]) -> Polygons:
    lengths = np.concatenate([np.diff(part.starts) for part in parts])
    return Polygons(
        np.concatenate([part.image + start for part, start in zip(parts, starts, strict=False)]),
        np.append(0, lengths.cumsum()),
        np.concatenate([part.vertices for part in parts]),
    )
