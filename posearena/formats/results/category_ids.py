"""Which results are of the kinds of body that are scored."""

from collections.abc import Sequence

import numpy as np

from posearena.errors import InputError
from posearena.formats.coco_records import Id
from posearena.progress import say
from posearena.structures import Annotations
from posearena.wording import counted


def result_category(truth: Annotations) -> Id:
    """The `category_id` of posearena's own results."""
    first = truth.categories[0].id
    return first if truth.own_ids else _counted_from(1, truth)[str(first)]


def are_wanted(ids: Sequence[Id | None], truth: Annotations) -> np.ndarray:
    """(N,) which of these `category_id`s are of `truth.categories`.

    Labels with ids of their own are named by those. Else, or if those do not fit, the results count
    the labels' categories from 1, as Ultralytics does, or from 0 if a 0 appears.
    """
    found = {str(id) for id in set(ids) - {None}}
    wanted = {str(each.id) for each in truth.categories}
    ranks = {id: str(n) for id, n in _counted_from(int("0" not in found), truth).items()}
    if not (truth.own_ids and found <= ranks.keys()) and found <= set(ranks.values()):
        own, wanted = wanted, {ranks[id] for id in wanted}
        if truth.own_ids:
            say(f"Reading the results' category {min(wanted)} as the annotations' {min(own)}")
    elif len(found) == 1 and not found & ranks.keys():
        say(f"Reading the results' category {min(found)} as the annotations' {min(wanted)}")
        wanted = found
    elif len(found) == len(wanted) and not truth.other_categories:
        wanted = found
    elif found and not found & ranks.keys():
        raise InputError(f"none of its {len(found)} categories is the annotations' {min(wanted)}")
    if found <= wanted:
        return np.ones(len(ids), bool)
    kept = np.array([id is None or str(id) in wanted for id in ids])
    if truth.other_categories:
        others = counted(np.count_nonzero(~kept), "result", "is|are left out")
        say(f"{others}, since only {truth.nouns} are scored")
    return kept


def _counted_from(first: int, truth: Annotations) -> dict[str, int]:
    """A number for the id of each of the file's categories, in the order of those ids."""
    ids = [each.id for each in (*truth.categories, *truth.other_categories)]
    ids.sort(key=lambda id: (isinstance(id, str), id))
    return {str(id): number for number, id in enumerate(ids, first)}
