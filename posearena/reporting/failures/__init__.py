"""The failure browser: the bodies behind each count of the error table, as crops with poses."""

from itertools import pairwise
from math import inf
from typing import Any
from urllib.parse import urlencode

import msgspec
import numpy as np

from posearena.benchmarks.bodies import Bodies
from posearena.benchmarks.results import Comparison
from posearena.leaderboard.pages import Section, Widget, render
from posearena.leaderboard.svg import colour
from posearena.reporting.exports import BODIES_FILE, FOLDER
from posearena.reporting.failures.cards import make_cards
from posearena.reporting.failures.cases import SUSPECT, Failures
from posearena.reporting.failures.crops import UNITS
from posearena.reporting.failures.suspects import Suspects
from posearena.reporting.finding import ERROR_KINDS
from posearena.structures import Skeleton

OVERLAPS = [
    ("None", 0, 0.01),
    ("IoU under 0.3", 0.01, 0.3),
    ("IoU from 0.3", 0.3, inf),
]


def failures_address(**filters: str | int) -> str:
    """For a `Link` to the browser: by `kind`, and by the number from 0 of a `model` or `joint`."""
    return f"#failures?{urlencode(filters)}"


def browser(comparison: Comparison, bodies: Bodies) -> Section:
    models, skeleton = comparison.models, bodies.skeleton
    # Variants of one network agree with each other whatever the labels are worth.
    several = len({model.setup.model if model.setup else model.name for model in models}) > 1
    thresholds = {model.name: model.min_score for model in models}
    found = Failures(bodies, Suspects.of(bodies, thresholds) if several else Suspects.none(bodies))
    shown, totals = make_cards(found), found.totals()
    kinds = {kind: comparison.worded(name) for kind, name in ERROR_KINDS.items() if kind in totals}
    costs = {kind: sum(model.errors[kind].cost for model in models) for kind in kinds}
    data: dict[str, Any] = {
        "models": [{"name": model.name, "colour": colour(n)} for n, model in enumerate(models)],
        "kinds": kinds | ({SUSPECT: "Likely wrong labels"} if several else {}),
        "costliest": max(kinds, key=lambda kind: (totals[kind][-1] > 0, costs[kind])),
        "joints": [joint.replace("_", " ") for joint in skeleton.joints],
        "sides": _sides(skeleton),
        "limbs": skeleton.limb_ends.tolist(),
        "bands": {
            "size": _bands(bodies.about["size"], " px"),
            "overlap": OVERLAPS,
            "bodies": _bands(bodies.about["bodies"], ""),
        },
        "noun": comparison.category,
        "nouns": comparison.worded("{nouns}"),
        "table": f"{FOLDER}/{BODIES_FILE}",
        "units": UNITS,
        "totals": totals,
        "cards": shown,
    }
    # With `<` escaped, no name can end the element that holds the data.
    encoded = msgspec.json.encode(data).decode().replace("<", r"\u003c")
    markup = render("reporting", "failures.html", data=data, encoded=encoded)
    text = "The {nouns} behind each count above, worst first. Open one to see each joint's error."
    if not several:
        text += " With a second model, it would also list labels that are likely wrong."
    if blank := sum(card.crop is None for card in shown):
        text += f" {blank:,} are drawn on grey, since their pictures could not be read."
    instead = f"report.html shows them, and {data['table']} has a row for each."
    return Section("Failures", [comparison.worded(text), Widget(markup, instead)])


def _sides(skeleton: Skeleton) -> list[str]:
    """`L`, `R` or nothing for each joint. Of a pair whose names do not say, the first is `L`."""
    named = [{"left": "L", "right": "R"}.get(j.partition("_")[0], "") for j in skeleton.joints]
    for joint, twin in enumerate([] if skeleton.unpaired else skeleton.mirror.tolist()):
        if joint < twin and not named[joint]:
            letters = zip(skeleton.joints[joint], skeleton.joints[twin], strict=False)
            first = next((pair for pair in letters if pair[0] != pair[1]), None)
            named[joint], named[twin] = ("R", "L") if first == ("r", "l") else ("L", "R")
    return named


def _bands(values: np.ndarray, unit: str) -> list[tuple[str, float, float]]:
    """The name, start and end of up to four bands that hold about as many bodies each."""
    quartiles = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="higher").round())
    edges = [int(edge) for edge in quartiles if edge > values.min()]
    if not edges:
        return []
    between = [
        (f"{low}{unit}" if high == low + 1 else f"{low} to {high - 1}{unit}", low, high)
        for low, high in pairwise(edges)
    ]
    first, last = edges[0], edges[-1]
    return [(f"Under {first}{unit}", 0, first), *between, (f"{last}{unit} or more", last, inf)]
