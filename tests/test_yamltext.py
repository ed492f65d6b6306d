import pytest
import yaml

from posearena.yamltext import load_yaml

DOUBLINGS = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOUBLINGS, "aliases written out"),
        ("a: &a [*a]", "without end"),
        ("[" * 5000, "nested more than 50 deep"),
        ("#" * 2**21, "limited to 1 MiB"),
        ("day: 2024-13-01", "not of the type"),
        ("a: !!python/name:os.getcwd", "constructor"),
    ],
    ids=range(6),
)
def test_what_is_past_the_limits_is_refused(text, message):
    with pytest.raises(yaml.YAMLError, match=message):
        load_yaml(text)


def test_modest_aliases_work():
    assert load_yaml("a: &a {x: [1]}\nb: {<<: *a, y: 2}")["b"] == {"x": [1], "y": 2}
