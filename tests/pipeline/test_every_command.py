"""What holds for `run` holds for `check`, `evidence`, `predict`, `classify` and the feature stack."""

import os
import subprocess
import sys

import numpy as np
import pytest
import shapely
from typer.testing import CliRunner

import prospect
from prospect.cli import app
from tests.districts import read_map
from tests.gis.making import write_vector
from tests.pipeline import resaving
from tests.pipeline.running import assert_same, ranks

LAYERS_SAVED_AGAIN = [
    resaving.mosaic,
    resaving.south_up_doubles,
    resaving.larger_with_fill,
    resaving.padded_with_zeros,
    resaving.dissolved_shapefile_in_degrees,
    resaving.units_as_text_in_mixed_case,
]


@pytest.fixture(scope="module")
def labels(district):
    rows, cols = np.mgrid[5:80:14, 5:100:14].reshape(2, -1)
    points, kinds = (
        shapely.points(*district.grid.xy(rows + 0.5, cols + 0.5)),
        district.magnetics[rows, cols] > 50_000,
    )
    return {"path": write_vector(district.folder / "labels.gpkg", points, high=kinds), "field": "high"}


@pytest.fixture(scope="module")
def classes(district, labels, tmp_path_factory):
    return read_map(
        prospect.classify(district.variant(labels=labels), tmp_path_factory.mktemp("classes")).folder
        / "classes.tif"
    )


@pytest.mark.filterwarnings("ignore:.*(treated as missing|taken as one)")
@pytest.mark.parametrize("save", LAYERS_SAVED_AGAIN)
def test_another_way_of_saving_changes_no_commands_result(district, full, labels, classes, tmp_path, save):
    recipe = district.variant(labels=labels, **save(district))
    checked = prospect.check(recipe)
    assert (checked.problems, checked.deposits) == ([], 40)
    assert_same(ranks(prospect.predict(full.folder / "model.prospect", recipe, tmp_path / "a")), ranks(full))
    assert_same(read_map(prospect.classify(recipe, tmp_path / "b").folder / "classes.tif"), classes)
    clean, stack = prospect.feature_stack(district.recipe), prospect.feature_stack(recipe)
    written = prospect.write_evidence(recipe, tmp_path / "b").maps
    for name in clean:
        assert_same(stack[name].values, clean[name].values)
        assert_same(written[name].values, clean[name].values)


@pytest.mark.parametrize("spoil", resaving.SPOILT_LAYERS)
def test_every_command_refuses_a_bad_layer_alike(district, full, labels, tmp_path, spoil):
    tables, cause = spoil(district)
    recipe, out = str(district.variant(labels=labels, **tables)), ["--out", str(tmp_path / "out")]
    for command in (["evidence"], ["classify"], ["predict", str(full.folder / "model.prospect")]):
        result = CliRunner().invoke(app, [*command, recipe, *out])
        assert result.exit_code == 2 and cause in result.output
    assert not list(tmp_path.glob("out/[!.]*"))
    with pytest.raises(prospect.InputError) as refusal:
        prospect.feature_stack(recipe).compute()
    assert cause in str(refusal.value)


@pytest.mark.parametrize("spoil", resaving.SPOILT)
def test_check_finds_whatever_a_run_refuses(district, spoil):
    tables, cause = spoil(district)
    assert cause in " ".join(prospect.check(district.variant(**tables)).problems)


def test_the_feature_stack_warns_of_what_a_run_notes(district):
    stack = prospect.feature_stack(
        district.variant(**resaving.larger_with_fill(district), grid={"like": "more.tif"})
    )
    with pytest.warns(UserWarning, match="holds -9999 without declaring it"):
        assert int(stack.noise_value.count()) == district.noise.size


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory with setrlimit")
@pytest.mark.parametrize("spoil", [resaving.resolution_in_degrees, resaving.ids_as_units])
def test_a_slip_is_refused_under_a_memory_cap(district, tmp_path, spoil):
    tables, cause = spoil(district)
    script = "import resource as r; r.setrlimit(r.RLIMIT_DATA, (2**30,) * 2); import prospect.__main__"
    command = [sys.executable, "-c", script, "run", district.variant(**tables), "--out", tmp_path]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    assert done.returncode == 2 and cause in done.stderr
