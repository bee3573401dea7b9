import re
from pathlib import Path

import pytest

from docs.generate_reference import pages
from prospect.recipe.reading import read_recipe

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", ["recipe.md", "recipe.schema.json"])
def test_the_reference_is_current(name):
    is_current = (DOCS / name).read_text(encoding="utf-8") == pages()[name]
    assert is_current, "run: python docs/generate_reference.py"


def test_its_example_is_a_recipe(tmp_path):
    (tmp_path / "recipe.toml").write_text(re.search(r"```toml\n(.*?)```", pages()["recipe.md"], re.S)[1])
    assert list(read_recipe(tmp_path).layers) == ["magnetics"]
