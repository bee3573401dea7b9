import hashlib
import shutil
from pathlib import Path

import pytest

from prospect.errors import InputError
from prospect.examples import REGISTRY, fetch_example
from prospect.gis.vectors import read_native
from prospect.recipe.reading import read_recipe
from tests.gis.serving import served


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A folder served in place of the publisher's."""
    (site := tmp_path / "site").mkdir()
    with served(site) as host:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(REGISTRY["cloncurry"], "url", f"http://{host}/")
        yield site


def test_the_real_files_match_the_registry_and_the_recipe(publisher, real_data, tmp_path):
    source = real_data / "cloncurry_iocg"
    for name, entry in REGISTRY["cloncurry"]["files"].items():
        (publisher / entry["path"]).parent.mkdir(exist_ok=True)
        shutil.copyfile(source / name, publisher / entry["path"])
    recipe = read_recipe(fetch_example("cloncurry", tmp_path / "new" / "here"))
    for layer in recipe.layers.values():
        assert Path(layer.path[0]).is_file()
    ours = read_native(recipe.deposits.path, **recipe.deposits.reader_keys(), columns=None)
    theirs = read_native(source / "IOCG_Deposits.shp", columns=None)
    assert ours.equals(theirs) and ours.crs == theirs.crs


def test_failures_leave_no_file_and_reruns_overwrite_none(publisher, tmp_path, monkeypatch):
    files = {"a.tif": {"path": "b.tif", "sha256": hashlib.sha256(b"cells").hexdigest()}}
    monkeypatch.setitem(REGISTRY["cloncurry"], "files", files)
    folder = tmp_path / "here"
    with pytest.raises(InputError, match="HTTP 404"):
        fetch_example("cloncurry", folder)
    (publisher / "b.tif").write_bytes(b"a login page")
    with pytest.raises(InputError, match="wrong checksum"):
        fetch_example("cloncurry", folder)
    assert list(folder.iterdir()) == []

    (publisher / "b.tif").write_bytes(b"cells")
    fetch_example("cloncurry", folder).write_text("edited")
    (publisher / "b.tif").unlink()
    assert fetch_example("cloncurry", folder).read_text() == "edited"
    (folder / "a.tif").write_bytes(b"mine")
    with pytest.raises(InputError, match="not the publisher's"):
        fetch_example("cloncurry", folder)
    assert (folder / "a.tif").read_bytes() == b"mine"
    (folder / "a.tif").unlink()
    with pytest.raises(InputError, match="another project"):
        fetch_example("cloncurry", folder)


def test_an_unknown_name_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'cloncurry'"):
        fetch_example("Cloncury", tmp_path)
