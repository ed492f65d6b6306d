import re
from dataclasses import dataclass, field
from typing import Literal

import pytest

from posearena.errors import InputError
from posearena.settings import arguments_of, flatten, nested, plain, settings_of
from posearena.yamltext import load_yaml


@dataclass(frozen=True)
class Part:
    name: str
    rate: float = 1.0
    size: tuple[int, int] = (2, 3)


@dataclass(frozen=True)
class Whole:
    first: Part = Part("given", rate=0.5)
    spare: Part | None = None
    parts: list[Part] = field(default_factory=list)
    mode: Literal["fast", "exact"] = "fast"


def test_settings_survive_plain_values_and_dotted_keys():
    whole = Whole(Part("a", size=(4, 5)), Part("b"), [Part("c", 1e-5)], "exact")
    leaves = dict(flatten(plain(whole)))
    assert leaves["first.size"] == [4, 5]
    assert settings_of(Whole, nested(leaves)) == whole


def test_a_part_keeps_what_its_owner_gave_it_by_default():
    assert settings_of(Whole, {"first": {"size": [1, 1]}}).first == Part("given", 0.5, (1, 1))


@pytest.mark.parametrize(
    ("leaves", "message"),
    [
        ({"first.rat": 1}, "there is no all.first.rat, only name, rate, size"),
        ({"parts": [{"name": "b", "rate": "x"}]}, "all.parts.b.rate must be a number, not 'x'"),
        ({"first.size": 4}, "all.first.size must be [a whole number, a whole number], not 4"),
        ({"mode": "slow"}, "all.mode must be one of fast, exact, not 'slow'"),
        ({"spare": 1}, "all.spare must be a mapping or null, not 1"),
        ({"spare.rate": 1}, "all.spare.name is missing"),
        ({"mode": "fast", "mode.x": 1}, "mode is a single value, so there is no mode.x"),
    ],
)
def test_a_mistake_is_named_by_its_dotted_key(leaves, message):
    with pytest.raises(InputError, match=f"^{re.escape(message)}$"):
        settings_of(Whole, nested(leaves), "all")


def test_a_subclass_that_passes_keywords_on_takes_its_bases_settings():
    class Base:
        def __init__(self, shared: int, part: Part = Part("base")): ...

    class Derived(Base):
        def __init__(self, extra: float = 0, **others): ...

    arguments = arguments_of(Derived, {"extra": "2", "part": {"rate": 3}}, skip={"shared"})
    assert arguments == {"extra": 2, "part": Part("base", 3)}
    with pytest.raises(InputError, match="there is no shared"):
        arguments_of(Derived, {"shared": 1}, skip={"shared"})


def test_yaml_reads_an_exponent_as_a_number_except_in_a_name():
    assert load_yaml("1e-3: [1e-3, '1e-3', 1e-3x]") == {"1e-3": [0.001, "1e-3", "1e-3x"]}
