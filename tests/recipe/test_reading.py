import pytest
import tomli_w

from prospect.errors import InputError
from prospect.recipe.reading import read_recipe

LAYER = '[layers.dem]\nkind = "surface"\npath = "dem.tif"\n'


def read(folder, text, encoding="utf-8"):
    (folder / "recipe.toml").write_bytes(text.encode(encoding))
    return read_recipe(folder / "recipe.toml")


@pytest.mark.parametrize(
    "text",
    [LAYER, "\ufeff" + LAYER.replace("\n", "\r\n"), LAYER.replace("\n", "\r"), LAYER.replace(" ", "\u00a0")],
)
def test_paths_and_title_come_from_the_recipes_folder(tmp_path, monkeypatch, text):
    read(tmp_path, text)
    monkeypatch.chdir(tmp_path)
    recipe = read_recipe("recipe.toml")
    assert (recipe.title, recipe.layers["dem"].path) == (tmp_path.name, [str(tmp_path / "dem.tif")])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"data\new\table.tif"', "data/new/table.tif"),
        (r'"Users\uranium\2024\b.tif"  # the "new" one', "Users/uranium/2024/b.tif"),
        (r'"data\\new\\table.tif"', "data/new/table.tif"),
        (r"'data\new\table.tif'", "data/new/table.tif"),
        (r"""["it's #1\a.tif"]""", "it's #1/a.tif"),
        (r'"grids\dem\"', "grids/dem"),
        (r'"caf\u00e9.tif"', "café.tif"),
    ],
)
def test_windows_paths(tmp_path, written, meant):
    assert read(tmp_path, LAYER.replace('"dem.tif"', written)).layers["dem"].path == [str(tmp_path / meant)]


def test_escaped_quotes_keep_their_meaning(tmp_path):
    deposits = {"path": "a.csv", "where": '"metal" = "Cu", \\'}
    assert read(tmp_path, LAYER + tomli_w.dumps({"deposits": deposits})).deposits.where == deposits["where"]


def test_every_problem_is_told_at_once(tmp_path):
    text = f"""sed = 1
        [grid]
        resolution = -5
        [deposits]
        crs = "WGS 1066"
        wher = "a = 1"
        [model]
        kernel = "RBF"
        {LAYER}
        detetc = []
        [layers.DEM]
        kind = "structure"
        [layers."../up"]
        path = "a.shp"
    """
    with pytest.raises(InputError) as raised:
        read(tmp_path, text)
    for problem in [
        "sed: unknown key. Did you mean 'seed'?",
        "grid.resolution: should be greater than 0, but is -5.",
        "deposits.path: is required.",
        "deposits.crs: 'WGS 1066' is not a CRS",
        "deposits.wher: unknown key. Did you mean 'where'?",
        "model.kernel: 'RBF' is not known. Did you mean 'rbf'?",
        "layers.dem.detetc: unknown key. Did you mean 'detect'?",
        "layers.DEM: unknown kind 'structure'. Did you mean 'structures'?",
        "layers.DEM: differs from layers.dem only by case",
        "layers.../up: a name takes",
        "layers.../up: needs a `kind`",
    ]:
        assert problem in str(raised.value)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (LAYER, "utf-16", "not UTF-8"),
        (LAYER.replace('"dem.tif"', "“dem.tif”"), "utf-8", "line 3.*“dem.tif”\nText goes in straight quotes"),
        ('deposits = "a.csv"\n' + LAYER, "utf-8", r"deposits: must be a table: write \[deposits\]"),
        ("format = 2\n" + LAYER, "utf-8", "format: should be 1"),
        ("", "utf-8", "layers: is required"),
    ],
)
def test_unreadable_recipes(tmp_path, text, encoding, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, encoding)


def test_a_missing_recipe_points_to_init(tmp_path):
    with pytest.raises(InputError, match="prospect init"):
        read_recipe(tmp_path)
