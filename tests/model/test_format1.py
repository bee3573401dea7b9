from pathlib import Path

import numpy as np

import prospect
from tests.districts import read_map

SAVED = Path(__file__).parent / "format1"


def test_a_format_1_model_and_recipe_still_give_their_map(tmp_path):
    result = prospect.predict(SAVED / "model.prospect", SAVED / "recipe.toml", tmp_path)
    # Another processor's rounding may swap a few neighbouring ranks among the 2,000 cells.
    np.testing.assert_allclose(result.prospectivity, read_map(SAVED / "prospectivity.tif"), atol=0.002)
