"""From a recipe's paths to scenes. Only metadata is read."""

import re
from pathlib import Path

from prospect.errors import InputError
from prospect.evidence.imagery import aster, landsat, sentinel
from prospect.evidence.imagery.delivery import ARCHIVES, Delivery
from prospect.evidence.imagery.plain import open_plain
from prospect.evidence.imagery.scene import Scene
from prospect.gis.paths import expand, is_local, suffix
from prospect.recipe.derived import ImagerySpec

MAX_SCENES = 100
_PROVIDERS = {landsat.METADATA: landsat.open_landsat, sentinel.METADATA: sentinel.open_sentinel}
_IMAGES = r".*\.(tiff?|jp2)"


def find_scenes(spec: ImagerySpec) -> list[Scene]:
    scenes: list[Scene] = []
    loose: list[str] = []
    for entry in spec.path:
        opened = [_open(path, spec.crs) for path in expand(entry)]
        found = [scene for each, _ in opened for scene in each]
        # A pattern such as scene/* also matches the files that the metadata accounts for.
        unpacked = {
            Path(file).parent for scene in found for file in scene.files if suffix(file) not in ARCHIVES
        }
        loose += [path for _, paths in opened for path in paths if Path(path).parent not in unpacked]
        scenes += found
    granules = aster.granules(loose)
    scenes += [aster.open_aster(name, bands, spec.crs) for name, bands in granules.items()]
    scenes = list({scene.name: scene for scene in scenes}.values())  # an MTL comes in three formats
    if scenes and (spec.bands or spec.scale or spec.offset is not None):
        raise InputError(
            f"{scenes[0].name} has metadata that gives its bands and their scaling. "
            "Remove `bands`, `scale` and `offset`, which are for plain files."
        )
    if loose := [path for path in loose if not Path(path).name.startswith(tuple(granules))]:
        scenes += open_plain(list(dict.fromkeys(loose)), spec)
    if len(scenes) > MAX_SCENES:
        raise InputError(f"{spec.path[0]} gives {len(scenes)} scenes. A layer takes at most {MAX_SCENES}.")
    return scenes


def _open(path: str, crs: str | None) -> tuple[list[Scene], list[str]]:
    """The scenes that a path holds with their metadata, or else its raster files."""
    if not is_local(path):
        return [], [path]
    if path.lower().endswith((".tar.gz", ".tgz", ".tar.bz", ".tar.bz2")):
        raise InputError(f"{path} is compressed as a whole, so it cannot be read in place. Unpack it first.")
    for pattern, opener in _PROVIDERS.items():
        if re.fullmatch(pattern, Path(path).name, re.IGNORECASE):
            return [opener(Delivery(str(Path(path).parent)), Path(path).name, crs)], []
    if not (Path(path).is_dir() or suffix(path) in ARCHIVES):
        return [], [path]
    delivery = Delivery(path)
    scenes = [
        opener(delivery, name, crs)
        for pattern, opener in _PROVIDERS.items()
        for name in delivery.find(pattern)
    ]
    images = [] if scenes else [delivery.address(name) for name in delivery.find(_IMAGES)]
    if not (scenes or images):
        raise InputError(f"{path} holds no MTL file, Sentinel-2 metadata or GeoTIFF. Check the path.")
    return scenes, images
