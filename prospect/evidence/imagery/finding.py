"""From a recipe's paths to scenes. Only metadata is read."""

import re
from pathlib import Path

from prospect.errors import InputError
from prospect.evidence.imagery import aster
from prospect.evidence.imagery.delivery import LANDSAT_METADATA, SENTINEL_METADATA, Delivery, is_archive
from prospect.evidence.imagery.landsat import open_landsat
from prospect.evidence.imagery.plain import open_plain
from prospect.evidence.imagery.scene import Scene
from prospect.evidence.imagery.sentinel import open_sentinel
from prospect.gis.paths import expand, is_local
from prospect.recipe.derived import ImagerySpec

MAX_SCENES = 100
_PROVIDERS = {LANDSAT_METADATA: open_landsat, SENTINEL_METADATA: open_sentinel}
_IMAGES = r"(?!(.*/)?MSK_).*\.(tiff?|jp2)"  # Sentinel-2's MSK_ files are named after bands too
_SIDECARS = (".xml", ".json", ".txt", ".md", ".met", ".ovr", ".hdr", ".tfw", ".prj", ".jpg", ".jpeg", ".png")


def find_scenes(spec: ImagerySpec) -> list[Scene]:
    scenes: list[Scene] = []
    loose: list[str] = []
    for entry in spec.path:
        paths = expand(entry)
        opened = [_open(path, spec.crs) for path in paths]
        found = [scene for each, _ in opened for scene in each]
        # A pattern such as scene/* also matches sidecars, and files that the metadata accounts for.
        homes = {Path(scene.files[0]).parent for scene in found if not is_archive(scene.files[0])}
        images = [
            image
            for _, each in opened
            for image in each
            if homes.isdisjoint(Path(image).parents)
            and (len(paths) == 1 or not image.lower().endswith(_SIDECARS))
        ]
        if not (found or images):
            raise InputError(f"{entry} holds no MTL file, Sentinel-2 metadata or GeoTIFF. Check the path.")
        scenes, loose = scenes + found, loose + images
    granules, loose = aster.granules(list(dict.fromkeys(loose)))
    scenes += [aster.open_aster(name, bands, spec.crs) for name, bands in granules.items()]
    scenes = list(
        {(scene.name, scene.grid.bounds): scene for scene in scenes}.values()
    )  # MTLs come in threes
    if scenes and (spec.bands or spec.scale or spec.offset is not None):
        raise InputError(
            f"{scenes[0].name} has metadata that gives its bands and their scaling. "
            "Remove `bands`, `scale` and `offset`, which are for plain files."
        )
    scenes += open_plain(loose, spec) if loose else []
    if len(scenes) > MAX_SCENES:
        raise InputError(f"{spec.path[0]} gives {len(scenes)} scenes. A layer takes at most {MAX_SCENES}.")
    return scenes


def _open(path: str, crs: str | None) -> tuple[list[Scene], list[str]]:
    """The scenes that a path holds with their metadata, or else its raster files."""
    if not is_local(path):
        return [], [path]
    if path.lower().endswith((".tar.bz", ".tar.bz2", ".tar.xz", ".rar", ".7z")):
        raise InputError(f"{path} is a kind of archive that cannot be read in place. Unpack it first.")
    if path.lower().endswith(".hdf"):
        raise InputError(f"{path} is in HDF4, which is not read. For ASTER, download AST_07XT as GeoTIFFs.")
    for pattern, opener in _PROVIDERS.items():
        if re.fullmatch(pattern, Path(path).name, re.IGNORECASE):
            return [opener(Delivery(str(Path(path).parent)), Path(path).name, crs)], []
    if not (Path(path).is_dir() or is_archive(path)):
        return [], [path]
    delivery = Delivery(path)
    scenes = [
        opener(delivery, name, crs)
        for pattern, opener in _PROVIDERS.items()
        for name in delivery.find(pattern)
    ]
    images = [] if scenes else list(map(delivery.address, delivery.find(_IMAGES)))
    if not (scenes or images):  # a folder of downloads
        for archive in filter(is_archive, map(delivery.address, delivery.find(".*"))):
            more, others = _open(archive, crs)
            scenes, images = scenes + more, images + others
    return scenes, images
