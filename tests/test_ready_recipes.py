from pathlib import Path

import pytest

from prospect.recipe.reading import read_recipe


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("pipelines/*.toml")), ids=lambda p: p.name
)
def test_ready_recipes_are_valid(path):
    recipe = read_recipe(path)
    assert recipe.deposits and recipe.layers["scene"].alteration == ["iron", "hydroxyl"]
