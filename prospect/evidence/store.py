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
from prospect.errors import InputError, without_credentials
from prospect.evidence.layer import Feature, Layer
from prospect.gis.datasets import reading
from prospect.gis.grid import Window
from prospect.gis.paths import is_local, sha256_of
from prospect.gis.tiles import Tiles, checksum, whole_or_nothing
from prospect.gis.vector_file import write_geopackage
from prospect.notes import noting
from prospect.recipe.schema import LayerSpec
from prospect.workers import Workers

_RECORD = "layer.record"


@dataclass(frozen=True)
class Stored:
    """A layer whose values are on disk."""

    name: str
    features: tuple[Feature, ...]
    is_raster: bool
    facts: dict[str, Any]
    notes: list[str]
    tiles: Tiles
    vector_files: tuple[Path, ...] = ()


def fingerprints(paths: Sequence[str], workers: Workers) -> dict[str, str | None]:
    """SHA-256 of each local file. A remote one has none, since it can change unseen."""
    unique = list(dict.fromkeys(paths))
    return dict(zip(unique, workers.here().map("Fingerprinting inputs", _digest, None, unique), strict=True))


def _digest(_: None, path: str) -> str | None:
    if not (is_local(path) and Path(path).is_file()):
        return None
    return sha256_of(Path(path))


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
    missing = _missing(list(layers), tiles, work, workers)
    _require_room(layers, missing, work)
    unfinished = {key: layer for key, layer in layers.items() if missing[key] or not _is_recorded(work / key)}
    for key, layer in unfinished.items():
        layer.prepare(workers)
        _record(layer, work / key)
    _require_room(layers, missing, work)  # now that every layer's features are known
    if pieces := [(key, row) for key in layers for row in _rows(missing[key])]:
        workers.map("Computing evidence", _store_row, (unfinished, work), pieces)
    return [_recall(layer, work / key, tiles) for key, layer in layers.items()]


def _rows(tiles: Sequence[Window]) -> list[list[Window]]:
    return [list(row) for _, row in groupby(tiles, lambda tile: tile.row)]


def _missing(
    keys: list[str], tiles: Sequence[Window], work: Path, workers: Workers
) -> dict[str, list[Window]]:
    missing = {key: [] if (work / key).exists() else list(tiles) for key in keys}
    if pieces := [(key, row) for key in keys if not missing[key] for row in _rows(tiles)]:
        found = workers.map("Checking earlier work", _damaged, work, pieces)
        for (key, _), damaged in zip(pieces, found, strict=True):
            missing[key] += damaged
    return missing


def _damaged(work: Path, piece: tuple[str, list[Window]]) -> list[Window]:
    """Tiles that are absent, or were changed by a power cut, a cleaner or a failing disk."""
    stored = Tiles(work / piece[0], ())
    return [
        tile
        for tile in piece[1]
        if (seal := _load_json(_seal(stored, tile))) is None or seal["checksum"] != stored.checksum(tile)
    ]


def _seal(tiles: Tiles, tile: Window) -> Path:
    return tiles.path(tile).with_suffix(".seal")


def _require_room(layers: dict[str, Layer], missing: dict[str, list[Window]], work: Path) -> None:
    """A slip in `resolution` would otherwise run for hours before it filled the disk."""
    needed = sum(
        4
        * max(1, len(getattr(layer, "features", ())))
        * sum(tile.height * tile.width for tile in missing[key])
        for key, layer in layers.items()
    )
    disk = shutil.disk_usage(work)
    if disk.free < needed and disk.total:  # some network drives report a size of zero
        grid = next(iter(layers.values())).grid
        raise InputError(
            f"Evidence on {grid.width:,} × {grid.height:,} cells needs {needed / 1e6:,.1f} MB in {work}, and "
            f"its disk has {disk.free / 1e6:,.1f} MB free. Free some space, choose another --out, "
            "or raise [grid] `resolution`."
        )


def _store_row(job: tuple[dict[str, Layer], Path], piece: tuple[str, list[Window]]) -> None:
    layer = job[0][piece[0]]
    target = Tiles(job[1] / piece[0], (), len(layer.features))
    with reading(), noting([]) as notes:
        for tile in piece[1]:
            values = np.ascontiguousarray(layer.read(tile), np.float32)
            target.save(tile, values)
            _save_json(_seal(target, tile), {"checksum": checksum(values), "notes": sorted(notes)})


def _save_json(path: Path, content: object) -> None:
    """Under its own hash, so that damage shows."""
    text = json.dumps(content).encode()
    with whole_or_nothing(path) as partial:
        partial.write_bytes(hashlib.sha256(text).hexdigest().encode() + b"\n" + text)


def _load_json(path: Path) -> Any:
    digest, _, text = (path.read_bytes() if path.is_file() else b"").partition(b"\n")
    return json.loads(text) if hashlib.sha256(text).hexdigest().encode() == digest else None


def _record(layer: Layer, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for leftover in folder.glob("*.partial.*"):
        leftover.unlink(missing_ok=True)
    vectors = {}
    for label, frame in layer.vectors.items():
        with whole_or_nothing(path := folder / f"{label}.gpkg") as partial:
            write_geopackage(frame, partial, label, "LineString")
        vectors[path.name] = _digest(None, str(path))
    features = [asdict(feature) for feature in layer.features]
    record = {
        "features": features,
        "facts": layer.facts,
        "notes": list(map(without_credentials, layer.notes)),
        "vectors": vectors,
    }
    _save_json(folder / _RECORD, record)


def _is_recorded(folder: Path) -> bool:
    record = _load_json(folder / _RECORD)
    return bool(record) and all(
        _digest(None, str(folder / name)) == d for name, d in record["vectors"].items()
    )


def _recall(layer: Layer, folder: Path, tiles: Sequence[Window]) -> Stored:
    record = _load_json(folder / _RECORD)
    features = tuple(Feature(**entry | {"classes": tuple(entry["classes"])}) for entry in record["features"])
    values = Tiles(folder, tuple(tiles), len(features))
    noticed = {note for tile in tiles for note in _load_json(_seal(values, tile))["notes"]}
    notes, vectors = record["notes"] + sorted(noticed), tuple(folder / name for name in record["vectors"])
    return Stored(layer.name, features, layer.is_raster, record["facts"], notes, values, vectors)
