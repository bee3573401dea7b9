"""Imagery without a provider's metadata: multiband files, or one file a band."""

import re
from collections import defaultdict

import numpy as np

from prospect.errors import InputError, suggestion
from prospect.evidence.imagery import naming
from prospect.evidence.imagery.aster import without_failed_swir
from prospect.evidence.imagery.delivery import file_name
from prospect.evidence.imagery.naming import Named
from prospect.evidence.imagery.scene import Quality, Scaling, Scene, Source, open_bands
from prospect.evidence.imagery.tables import SENSORS
from prospect.gis.overlap import overlapping
from prospect.gis.rasters import Raster
from prospect.recipe.derived import ImagerySpec

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d-?[01]\d-?[0-3]\d(?!\d)")
_EXAMPLE = "bands = { blue = 1, green = 2, red = 3, nir = 4, swir1 = 5, swir2 = 6 }"
_QUALITY_NAMES = {"QA_PIXEL": "QA_PIXEL", "SCL": "SCL", "BQA": r"01_\w\w_BQA"}


def open_plain(paths: list[str], spec: ImagerySpec) -> list[Scene]:
    rasters = [open_bands([path], spec.crs) for path in paths]
    files = list(map(naming.named_bands, rasters))
    if not any(bands[0].alone for bands in files) and _are_tiles(rasters):
        files = [naming.named_bands(open_bands(paths, spec.crs))]
    bands = [band for file in files for band in file]
    if spec.bands:
        return [_scene(each, spec) for each in ([bands] if all(band.alone for band in bands) else files)]
    return [_scene(each, spec) for each in _by_scene(bands, spec.sensor)]


def _are_tiles(rasters: list[Raster]) -> bool:
    """Like files that hardly overlap are tiles of one image. Others are scenes, to be matched in colour."""
    pairs = overlapping([each.files[0].grid for each in rasters])
    # By its text, because a NaN nodata is not equal to itself.
    kinds = {(repr(each.bands), *_DATE.findall(file_name(each.files[0].path))) for each in rasters}
    return len(kinds) == 1 and all(share <= 0.01 for _, _, share in pairs)


def _by_scene(bands: list[Named], sensor: str | None) -> list[list[Named]]:
    """Files are one scene's while no role comes twice. Pictures and other rasters among them go."""
    families = defaultdict(list)
    for band in bands:
        families[naming.family(band)].append(band)
    groups: list[list[Named]] = []
    roles: list[str] = []
    for group in families.values():
        if not group[0].alone and len(group) > 4 and not any(band.names[0] for band in group):
            raise _unnamed(group)
        known = sensor or naming.sensor_of(group) or naming.sensor_of(bands)
        if found := {role[0] for band in group if (role := naming.role_of(band, known))}:
            groups, roles = [*groups, group], [*roles, *found]
    return [bands] if len(roles) == len(set(roles)) else groups


def _name(bands: list[Named]) -> str:
    return bands[0].raster.name + " (and the files with it)" * (bands[-1].raster is not bands[0].raster)


def _unnamed(bands: list[Named]) -> InputError:
    return InputError(
        f"The bands of {_name(bands)} are not named in a way that tells what they are. Say so with "
        f"{_EXAMPLE} or, for names such as B4, with `sensor` ({', '.join(SENSORS)})."
    )


def _by_names(bands: list[Named], sensor: str | None) -> dict[str, Named]:
    if naming.are_positions(bands, sensor):
        raise InputError(
            f"The bands of {_name(bands)} are only numbered in order, which need not be the sensor's "
            f"numbering. Say which is which, as in {_EXAMPLE}."
        )
    found: dict[tuple[str, int, int], Named] = {}
    for band in bands:
        if role := naming.role_of(band, sensor):
            # Sentinel-2 repeats bands at 10, 20 and 60 m.
            rank = (*role, -abs(round(band.raster.files[0].grid.cell_metres) - 20))
            if found.setdefault(rank, band) is not band:
                raise InputError(
                    f"{_name(bands)} has two {role[0]} bands, {found[rank].names[0]} and {band.names[0]}. "
                    "Choose with `bands`, or give each scene its own folder."
                )
    if not found:
        raise _unnamed(bands)
    return {rank[0]: found[rank] for rank in sorted(found)}


def _pick(bands: list[Named], wanted: int | str) -> Named:
    if isinstance(wanted, int):
        if wanted > len(bands):
            raise InputError(f"{_name(bands)} has {len(bands)} band(s), but `bands` asks for band {wanted}.")
        return bands[wanted - 1]
    for band in bands:
        if wanted.casefold() in map(str.casefold, band.names):
            return band
    known = [band.names[0] for band in bands if band.names[0]]
    hint = suggestion(wanted, known) if known else "Its bands have no names, so give their numbers."
    raise InputError(f"{_name(bands)} has no band named '{wanted}'. {hint}")


def _source(named: Named, spec: ImagerySpec) -> tuple[Source, Scaling]:
    band = named.raster.bands[named.band - 1]
    scale, integers = band.scale, "int" in band.dtype
    if browser := naming.is_browser_band(named.raster):  # it spreads 0 to 1 over the whole data type
        scale = 1 / np.iinfo(band.dtype).max if integers else 1
    gain, offset = spec.scale or scale, band.offset if spec.offset is None else spec.offset
    if spec.offset is not None and gain == 1 and integers:
        raise InputError(
            f"{named.raster.name} holds whole numbers, so `offset` needs `scale` too, such as scale = 0.0001."
        )
    stated = spec.scale or spec.offset is not None or browser
    return Source(
        named.raster, named.band, gain, offset
    ), "given" if stated else "unknown" if gain == 1 else "metadata"


def _quality(bands: list[Named], names: dict[str, str]) -> Quality | None:
    found = (
        Quality(band.raster, scheme, (band.band,))
        for band in bands
        for scheme, name in names.items()
        if re.search(rf"(?<![a-z]){name}(?![a-z])", band.names[0], re.I)
    )
    return min(found, key=lambda quality: quality.raster.files[0].grid.cell_metres, default=None)


def _scene(bands: list[Named], spec: ImagerySpec) -> Scene:
    sensor = spec.sensor or naming.sensor_of(bands)
    chosen: dict[str, Named] = {role: _pick(bands, wanted) for role, wanted in spec.bands.items()}
    if len(set(map(id, chosen.values()))) < len(chosen):
        raise InputError(f"`bands` gives one band of {_name(bands)} two roles. Give each role its own band.")
    chosen = chosen or _by_names(bands, sensor)
    used = list(chosen.values())
    sources, scalings = zip(*(_source(band, spec) for band in used), strict=True)
    if len(set(scalings)) > 1:
        raise InputError(f"Only some bands of {_name(used)} state their scale. Set `scale` and `offset`.")
    scene = Scene(
        _name(used),
        sensor or "unknown",
        naming.level_of(used) if not spec.scale else "unknown",
        dict(zip(chosen, sources, strict=True)),
        quality=_quality(bands, _QUALITY_NAMES),
        saturation=_quality(bands, {"QA_RADSAT": "QA_RADSAT"}) if sensor in ("tm", "etm") else None,
        scaling=scalings[0],
        lacks="If it has them, name them with `bands`.",
    )
    return without_failed_swir(scene)
