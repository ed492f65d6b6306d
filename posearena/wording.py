"""Nouns and verbs that agree with their counts, and times, for messages."""

import re
from typing import SupportsFloat

_PLURALS = (
    (r"\b(p)erson", r"\1eople"), (r"([ml])ouse", r"\1ice"), (r"\b(m|wom)an", r"\1en"),
    ("(child)", r"\1ren"), ("(larv|pup)a", r"\1ae"), ("(cal|wol)f", r"\1ves"),
    ("(g)oose", r"\1eese"),
    ("(people|fish|sheep|deer|cattle|mice|ae|[^su]s)", r"\1"),
    ("([^aeiou])y", r"\1ies"), ("(s|x|z|ch|sh)", r"\1es"),
)  # fmt: skip


def plural(noun: str) -> str:
    """The English plural of a category's name. One that is no plain word is left as it is."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z _-]*[a-z]", noun):
        return noun
    for ending, replacement in _PLURALS:
        if re.search(f"{ending}$", noun, re.IGNORECASE):
            return re.sub(f"{ending}$", replacement, noun, flags=re.IGNORECASE)
    return f"{noun}s"


def counted(count: SupportsFloat, noun: str, rest: str = "") -> str:
    """`1 bee has` or `2 bees have`, from `bee` and a `rest` that gives both forms as `has|have`."""
    is_one = float(count) == 1
    rest = re.sub(r"(\w+)\|(\w+)", r"\1" if is_one else r"\2", rest)
    return f"{float(count):,.10g} {noun if is_one else plural(noun)} {rest}".rstrip()


def clock(seconds: float) -> str:
    """As a player shows it, and to a hundredth: `1:05.20` or `1:01:05.20`."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{hundredths / 100:05.2f}"
