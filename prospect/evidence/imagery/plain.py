"""Imagery without a provider's metadata: multiband files, or one file a band."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

import shapely

from prospect.errors import InputError, suggestion
from prospect.evidence.imagery.aster import without_failed_swir
from prospect.evidence.imagery.scene import Level, Quality, Scene, Source, files_of, open_bands
from prospect.evidence.imagery.tables import ALIASES, SENSORS, WAVELENGTHS
from prospect.gis.rasters import Raster
from prospect.recipe.derived import ImagerySpec

_NUMBERED = re.compile(r"(?<![a-z0-9])(?<!st_)b(?:and)?[ _]?0?(\d\d?[an]?)(?![a-z0-9])", re.I)
_SENSOR_SIGNS = {
    "aster": r"\bAST_|(?<![a-z])B(and)?0?3N",
    "sentinel2": r"(?<![a-z])B(8A|12)(?!\d)|\bS2[A-D]_|\bT\d\d[A-Z]{3}_",
    "oli": r"\bL[CO]0?[89]|SR_B6",
    "etm": r"\bLE0?7",
    "tm": r"\bLT0?[45]",
}


class _Layer(NamedTuple):
    """A band of a file, and the names that it goes by."""

    raster: Raster
    band: int
    names: tuple[str, ...]


def _file_name(raster: Raster) -> PurePosixPath:
    return PurePosixPath(raster.files[0].path.replace("\\", "/").partition("?")[0])


def open_plain(paths: list[str], spec: ImagerySpec) -> list[Scene]:
    rasters = [open_bands([path], spec.crs) for path in paths]
    if all(len(raster.bands) == 1 for raster in rasters):
        layers = [
            _Layer(raster, 1, (_file_name(raster).stem, _file_name(raster).name, raster.bands[0].description))
            for raster in rasters
        ]
        return [_scene(rasters[0].name + " (and the files with it)" * (len(rasters) > 1), layers, spec)]
    scenes = []
    for raster in [open_bands(paths, spec.crs)] if _are_tiles(rasters) else rasters:
        layers = [_Layer(raster, n, (band.description,)) for n, band in enumerate(raster.bands, 1)]
        scenes.append(_scene(raster.name, layers, spec))
    return scenes


def _are_tiles(rasters: list[Raster]) -> bool:
    """Like files that hardly overlap are tiles of one image. Others are scenes, to be matched in colour."""
    crs = rasters[0].files[0].grid.crs
    boxes = shapely.envelope([shapely.linestrings(*each.files[0].grid.outline(crs)) for each in rasters])
    one, other = shapely.STRtree(boxes).query(boxes)
    shared = shapely.area(shapely.intersection(boxes[one], boxes[other])) / shapely.area(boxes[one])
    alike = len({repr(raster.bands) for raster in rasters}) == 1  # a NaN nodata is not equal to itself
    return alike and not (shared[one != other] > 0.01).any()


def _sensor(layers: list[_Layer]) -> str | None:
    text = " ".join([_file_name(layers[0].raster).name, *(name for layer in layers for name in layer.names)])
    return next((sensor for sensor, sign in _SENSOR_SIGNS.items() if re.search(sign, text, re.I)), None)


def _named_role(layer: _Layer, sensor: str | None) -> tuple[str, int] | None:
    """The role that a band's name gives it, and how much it is preferred to others in that role."""
    for name in layer.names:
        if sensor and (numbers := _NUMBERED.findall(name)):
            number, table = numbers[-1].upper(), SENSORS[sensor]
            return (table[number], list(table).index(number)) if number in table else None
        whole, last = re.sub(r"[\W_]", "", name.lower()), re.split(r"[\W_]", name.lower())[-1]
        for word in (whole, last):
            if ALIASES.get(word, word) in WAVELENGTHS:
                return ALIASES.get(word, word), int(word == "nir08")
    return None


def _by_names(name: str, layers: list[_Layer], sensor: str | None) -> dict[str, _Layer]:
    found: dict[tuple[str, int], _Layer] = {}
    for layer in layers:
        if (role := _named_role(layer, sensor)) and found.setdefault(role, layer) is not layer:
            raise InputError(
                f"{name} has two {role[0]} bands, {found[role].names[0]} and {layer.names[0]}. Choose with "
                "`bands` or, for several scenes, give their metadata files or one multiband file each."
            )
    if not found:
        raise InputError(
            f"The bands of {name} are not named in a way that tells what they are. Say so with "
            "bands = { blue = 1, green = 2, red = 3, nir = 4, swir1 = 5, swir2 = 6 } or, for names such "
            f"as B4, with `sensor` ({', '.join(SENSORS)})."
        )
    return {role: layer for (role, _), layer in sorted(found.items(), key=lambda item: item[0])}


def _pick(name: str, layers: list[_Layer], wanted: int | str) -> _Layer:
    if isinstance(wanted, int):
        if wanted > len(layers):
            raise InputError(f"{name} has {len(layers)} band(s), but `bands` asks for band {wanted}.")
        return layers[wanted - 1]
    for layer in layers:
        if wanted.casefold() in map(str.casefold, layer.names):
            return layer
    known = [layer.names[0] for layer in layers if layer.names[0]]
    hint = suggestion(wanted, known) if known else "Its bands have no names, so give their numbers."
    raise InputError(f"{name} has no band named '{wanted}'. {hint}")


def _source(layer: _Layer, spec: ImagerySpec) -> Source:
    band = layer.raster.bands[layer.band - 1]
    offset = band.offset if spec.offset is None else spec.offset
    return Source(layer.raster, layer.band, spec.scale or band.scale, offset)


def _unscaled_integers(source: Source) -> bool:
    return source.gain == 1 and "int" in source.raster.bands[source.band - 1].dtype


def _scene(name: str, layers: list[_Layer], spec: ImagerySpec) -> Scene:
    sensor = spec.sensor or _sensor(layers)
    chosen: dict[str, _Layer] = {role: _pick(name, layers, wanted) for role, wanted in spec.bands.items()}
    if len(set(map(id, chosen.values()))) < len(chosen):
        raise InputError(f"`bands` gives one band of {name} two roles. Give each role its own band.")
    chosen = chosen or _by_names(name, layers, sensor)
    sources = {role: _source(layer, spec) for role, layer in chosen.items()}
    stated = spec.scale or spec.offset is not None or all(source.gain != 1 for source in sources.values())
    if spec.offset is not None and any(_unscaled_integers(source) for source in sources.values()):
        raise InputError(
            f"{name} holds whole numbers, so `offset` needs `scale` too, such as scale = 0.0001."
        )
    qualities = (
        Quality(layer.raster, scheme, (layer.band,))
        for layer in layers
        for scheme in ("QA_PIXEL", "SCL")
        if re.search(rf"(?<![a-z]){scheme}(?![a-z])", layer.names[0], re.I)
    )
    quality = next(qualities, None)
    files = files_of([each.raster for each in [*sources.values(), quality] if each])
    level: Level = "surface" if stated else "unknown"
    lacks = "If it has them, name them with `bands`."
    return without_failed_swir(Scene(name, sensor or "unknown", level, sources, files, quality, lacks=lacks))
