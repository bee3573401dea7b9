"""Each layer is read, warped and derived once, into tiles that later stages and later runs reuse.

A layer's folder is named for everything its values depend on: the bytes of its files, its spec, the
grid and the code. Nothing stale can be found under a name that is asked for.
"""

import hashlib
import json
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import prospect
from prospect.evidence.layer import Feature, Layer
from prospect.gis.grid import Window
from prospect.gis.paths import is_local
from prospect.gis.raster_file import reading
from prospect.gis.tiles import Tiles, whole_or_nothing
from prospect.recipe.schema import LayerSpec
from prospect.workers import Workers

_RECORD = "layer.json"


@dataclass(frozen=True)
class Stored:
    """A layer whose values are on disk."""

    name: str
    features: tuple[Feature, ...]
    is_raster: bool
    facts: dict[str, Any]
    notes: list[str]
    tiles: Tiles

    @property
    def vector_files(self) -> list[Path]:
        return sorted(path for path in self.tiles.folder.glob("*.gpkg") if ".partial" not in path.name)


def fingerprints(paths: Sequence[str], workers: Workers) -> dict[str, str | None]:
    """SHA-256 of each local file. A remote one has none, since it can change unseen."""
    unique = list(dict.fromkeys(paths))
    return dict(zip(unique, workers.here().map("Fingerprinting inputs", _digest, None, unique), strict=True))


def _digest(_: None, path: str) -> str | None:
    if not (is_local(path) and Path(path).is_file()):
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _code_version() -> str:
    import pyproj
    import rasterio

    package = Path(prospect.__file__).parent
    sources = sorted([*package.glob("evidence/**/*.py"), *package.glob("gis/*.py")])
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return f"{code} {rasterio.__gdal_version__} {pyproj.proj_version_str}"


def cache_key(layer: Layer, spec: LayerSpec, digests: dict[str, str | None]) -> str:
    contents = [digests[path] or uuid.uuid4().hex for path in layer.files] or [uuid.uuid4().hex]
    grid = layer.grid.crs.to_wkt(), layer.grid.transform[:6], layer.grid.shape
    identity = [
        _code_version(),
        layer.name,
        spec.model_dump_json(),
        layer.facts.get("radius"),
        grid,
        contents,
    ]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]


def store(layers: dict[str, Layer], tiles: Sequence[Window], work: Path, workers: Workers) -> list[Stored]:
    """Bring `tiles` of each layer, listed by its cache key, to disk. Other layers' folders are dropped."""
    for folder in work.iterdir():
        if folder.name not in layers:
            shutil.rmtree(folder, ignore_errors=True)
    unfinished, pieces = {}, []
    for key, layer in layers.items():
        target = Tiles(work / key, tuple(tiles))
        missing = [tile for tile in tiles if not target.path(tile).exists()]
        if missing or not (target.folder / _RECORD).exists():
            layer.prepare(workers)
            _record(layer, target.folder)
            unfinished[key] = layer, Tiles(target.folder, (), len(layer.features))
            pieces += [(key, list(row)) for _, row in groupby(missing, lambda tile: tile.row)]
    if pieces:
        workers.map("Computing evidence", _store_row, unfinished, pieces)
    return [_recall(layer, work / key, tiles) for key, layer in layers.items()]


def _store_row(layers: dict[str, tuple[Layer, Tiles]], piece: tuple[str, list[Window]]) -> None:
    layer, target = layers[piece[0]]
    with reading() as notes:
        for tile in piece[1]:
            values = layer.read(tile).astype(np.float32, copy=False)
            for note in notes:
                _save_json(target.folder / f"note-{hashlib.sha256(note.encode()).hexdigest()[:8]}.json", note)
            target.save(tile, values)


def _save_json(path: Path, content: object) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_text(json.dumps(content), encoding="utf-8")


def _record(layer: Layer, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for label, frame in layer.vectors.items():
        with whole_or_nothing(folder / f"{label}.gpkg") as partial:
            frame.to_file(partial, layer=label, geometry_type="LineString")
    features = [asdict(feature) for feature in layer.features]
    _save_json(folder / _RECORD, {"features": features, "facts": layer.facts, "notes": layer.notes})


def _recall(layer: Layer, folder: Path, tiles: Sequence[Window]) -> Stored:
    record = json.loads((folder / _RECORD).read_bytes())
    features = tuple(Feature(**entry | {"classes": tuple(entry["classes"])}) for entry in record["features"])
    notes = record["notes"] + sorted(json.loads(path.read_bytes()) for path in folder.glob("note-*.json"))
    values = Tiles(folder, tuple(tiles), len(features))
    return Stored(layer.name, features, layer.is_raster, record["facts"], notes, values)
