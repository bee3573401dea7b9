"""The model file: a zip of JSON and plain arrays. Opening one runs no code."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

import prospect
from prospect.errors import InputError
from prospect.model.scaling import RANKS, Scaling
from prospect.model.terms import Term
from prospect.model.trained import Model, SeenLayer
from prospect.svm.kernels import Kernel
from prospect.svm.scoring import Expansion

FORMAT = 1
MOST_BYTES = 2**30  # unpacked
_NAME = "prospect-model"
_REPORTED = {"deposits", "features", "kernel", "search", "history", "candidates", "on_bound"}
_PARTS = {
    "scaling": ("knots", "levels", "neutral"),
    "score": ("centres", "weights", "bias"),
    "members": ("centres", "weights", "bias"),
}


@dataclass(frozen=True)
class _Header:
    layers: dict[str, SeenLayer]
    terms: tuple[Term, ...]
    kernels: dict[str, Kernel]
    unfamiliar: float
    cell_metres: float
    reach: float
    training: dict[str, Any]


def save_model(model: Model, path: Path) -> None:
    kernels = {"score": model.score.kernel, "members": model.members.kernel}
    header = _Header(
        model.layers, model.terms, kernels, model.unfamiliar, model.cell_metres, model.reach, model.training
    )
    identity = {"format": _NAME, "version": FORMAT, "written_by": prospect.__version__}
    described = identity | TypeAdapter(_Header).dump_python(header, mode="json")
    files = {"model.json": json.dumps(described, indent=1).encode()}
    for part, names in _PARTS.items():
        for name in names:
            np.save(buffer := io.BytesIO(), getattr(getattr(model, part), name), allow_pickle=False)
            files[f"{part}_{name}.npy"] = buffer.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():  # undated, so the same model is the same bytes
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load_model(path: str | Path) -> Model:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give the model.prospect that `prospect run` wrote.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except InputError:
        raise
    except Exception as error:  # zip, zlib, JSON and NumPy's header parser each have many ways to object
        cause = str(error).partition("\n")[0] or "it ends early"
        raise InputError(
            f"{path} is damaged or is not a Prospect model ({cause}). "
            "Copy it again, or make it anew with `prospect run`."
        ) from None


def _read(archive: zipfile.ZipFile, path: str | Path) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise ValueError(f"it unpacks to more than {MOST_BYTES // 2**20} MB")
    described = json.loads(archive.read("model.json"))
    if not isinstance(described, dict) or described.get("format") != _NAME:
        raise ValueError("its model.json is another program's")
    if described["version"] > FORMAT:
        raise InputError(
            f"{path} is in model format {described['version']}, from a newer Prospect; this one "
            f"({prospect.__version__}) reads format {FORMAT}. Upgrade Prospect."
        )
    header = TypeAdapter(_Header).validate_python(described)
    arrays = {
        part: [_array(archive, f"{part}_{name}.npy") for name in names] for part, names in _PARTS.items()
    }
    knots, levels, neutral = (array.astype(np.float32) for array in arrays["scaling"])
    score, members = (Expansion(header.kernels[part], *arrays[part]) for part in ("score", "members"))
    model = Model(
        header.layers,
        header.terms,
        Scaling(knots, levels, neutral),
        score,
        members,
        header.unfamiliar,
        header.cell_metres,
        header.reach,
        header.training,
    )
    if not _fits_together(model):
        raise ValueError("its parts do not fit together")
    return model


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Viewed over the member's bytes, so a header cannot claim more memory than the file holds."""
    content = io.BytesIO(archive.read(name))
    np.lib.format.read_magic(content)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(content)
    if dtype.kind != "f":
        raise ValueError(f"{name} does not hold plain numbers")
    values = np.frombuffer(content.read(), dtype).reshape(shape, order="F" if by_column else "C")
    if not (values.size and np.isfinite(values).all()):
        raise ValueError(f"{name} has missing numbers")
    return np.array(values, order="C")


def _fits_together(model: Model) -> bool:
    """Compiled loops trust these shapes."""
    width, scaling = sum(term.width for term in model.terms), model.scaling
    for term in model.terms:
        has_units = bool(model.layers[term.layer].features[term.feature].units)
        is_wide = term.kind not in ("raw", "units")
        fits_kind = has_units == bool(term.units) == (term.by_unit or term.kind == "contacts")
        if not (fits_kind and is_wide == (term.metres > 0) and 0 <= term.metres < 1e7):
            return False
    return (
        scaling.knots.shape[1:] == RANKS.shape
        and scaling.knots.shape == scaling.levels.shape
        and scaling.neutral.shape == (width,) == scaling.knots.shape[:1]
        and model.score.centres.shape[1] == model.members.centres.shape[1] == width
        and len(model.score.bias) == 1
        and model.training.keys() >= _REPORTED
        and all(layer.radius is None or 0 < layer.radius < 1e7 for layer in model.layers.values())
        and 0 < model.cell_metres < 1e7
        and 0 <= model.reach < 1e8
    )
