from posearena.recipes.reading import load_recipe
from posearena.recipes.shipped import shipped_recipes


def test_a_printed_recipe_is_the_shipped_one_with_its_comments(cli, tmp_path):
    (copy := tmp_path / "mine.yaml").write_text(cli("recipe", "coco-small").stdout)
    assert copy.read_text().startswith("# Every paradigm ")
    assert load_recipe(copy) == load_recipe("coco-small")
    assert "gpn-small" in cli("recipe", "gpn", fails=True).stderr


def test_each_recipe_is_listed_with_a_whole_sentence(cli):
    listed = dict(line.split(maxsplit=1) for line in cli("recipe").stdout.splitlines())
    assert listed.keys() == shipped_recipes().keys()
    assert listed["gpn-waf"] == "Nie et al.'s fine-tuning on We Are Family"
