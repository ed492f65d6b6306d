"""`--category`: choosing among the kinds of body that one file labels."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from posearena.errors import InputError
from posearena.structures import Annotations


def chosen_kinds(
    names: Sequence[str], skeletons: Sequence[Hashable], wanted: str | None
) -> list[int]:
    """The places of the categories that a reader should keep: all that share the wanted skeleton.

    Args:
        skeletons: For each category, anything that is equal where the joints are.
    """
    if wanted is None and len(set(skeletons)) > 1:
        other = next(n for n, each in enumerate(skeletons) if each != skeletons[0])
        raise InputError(
            f"the categories {names[0]!r} and {names[other]!r} both have poses, with different "
            "joints or in another order, and a model learns one skeleton. Choose one with "
            "--category NAME"
        )
    place = 0 if wanted is None else place_of(names, wanted)
    return [n for n, each in enumerate(skeletons) if each == skeletons[place]]


def of_category(labels: Annotations, wanted: str | None) -> Annotations:
    """The labels of one kind alone. To a model, bodies of the other kinds are then background."""
    if wanted is None:
        return labels
    place = place_of([each.name for each in labels.categories], wanted)
    people = labels.people
    if people.category is not None:
        people = replace(people[people.category == place], category=None)
    others = [each for n, each in enumerate(labels.categories) if n != place]
    return replace(
        labels,
        people=people,
        unsplit=labels.unsplit and of_category(labels.unsplit, wanted),
        categories=(labels.categories[place],),
        other_categories=(*labels.other_categories, *others),
    )


def place_of(names: Sequence[str], wanted: str) -> int:
    """Where the wanted name is, in another case if need be."""
    for same in np.array(names) == wanted, np.strings.lower(names) == wanted.lower():
        if same.any():
            return int(same.argmax())
    raise InputError(f"it has no category {wanted!r}, only {', '.join(map(repr, names))}")
