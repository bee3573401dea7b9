import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import prospect
from prospect.errors import InputError
from prospect.model.archive import load_model, save_model
from tests.districts import make_district


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    district = make_district(tmp_path_factory.mktemp("archive"), (30, 40))
    return prospect.run(district.recipe, district.folder / "out", map_only=True).folder / "model.prospect"


def edited(saved, folder, name, edit):
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(folder / "edited.prospect", "w") as target:
        for member in source.namelist():
            target.writestr(member, edit(source.read(member)) if member == name else source.read(member))
    return folder / "edited.prospect"


def with_header(saved, folder, **keys):
    return edited(saved, folder, "model.json", lambda text: json.dumps(json.loads(text) | keys))


def with_array(saved, folder, name, edit):
    def rewritten(content):
        np.save(buffer := io.BytesIO(), edit(np.load(io.BytesIO(content))))
        return buffer.getvalue()

    return edited(saved, folder, f"{name}.npy", rewritten)


def test_a_loaded_model_saves_as_the_same_bytes(saved, tmp_path):
    save_model(load_model(saved), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_damaged_file_is_refused_or_still_the_same_model(saved, tmp_path):
    content, rng, file = saved.read_bytes(), np.random.default_rng(0), tmp_path / "model.prospect"
    for length in np.linspace(0, len(content) - 1, 20).astype(int):
        file.write_bytes(content[:length])
        with pytest.raises(InputError, match="damaged"):
            load_model(file)
    for place in [*rng.integers(0, len(content), 30), *rng.integers(len(content) - 700, len(content), 30)]:
        file.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
        try:
            save_model(load_model(file), file)
        except InputError:
            continue
        assert file.read_bytes() == content


def test_foreign_and_newer_files_are_refused(saved, tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps({"C": 1}))
    for path in (
        tmp_path / "pickled",
        saved.with_name("prospectivity.tif"),
        with_header(saved, tmp_path, format="x"),
    ):
        with pytest.raises(InputError, match="not a Prospect model"):
            load_model(path)
    with pytest.raises(InputError, match="format 2, from a newer Prospect"):
        load_model(with_header(saved, tmp_path, version=2))
    with pytest.raises(InputError, match="is not a file"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("score_centres", lambda values: values[:, 1:]),
        ("score_weights", lambda values: values[1:]),
        ("score_weights", lambda values: values * np.nan),
        ("score_bias", lambda values: values.astype(object)),  # NumPy pickles these
        ("scaling_knots", lambda values: values[:, 1:]),
        ("scaling_neutral", lambda values: values[1:]),
    ],
)
def test_arrays_that_do_not_fit_are_refused(saved, tmp_path, name, edit):
    with pytest.raises(InputError, match="damaged"):
        load_model(with_array(saved, tmp_path, name, edit))


@pytest.mark.parametrize(
    "keys",
    [{"terms": []}, {"layers": {}}, {"kernels": {}}, {"version": "one"}, {"reach": -1}, {"training": {}}],
)
def test_a_header_that_does_not_fit_is_refused(saved, tmp_path, keys):
    with pytest.raises(InputError, match="damaged"):
        load_model(with_header(saved, tmp_path, **keys))


def test_the_unpacked_size_is_limited(saved, monkeypatch):
    monkeypatch.setattr("prospect.model.archive.MOST_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        load_model(saved)
