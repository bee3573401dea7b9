"""Sentinel-2 Levels 1C and 2A, from a SAFE folder or its zip."""

from pathlib import Path
from xml.etree import ElementTree

from prospect.errors import InputError
from prospect.evidence.imagery.delivery import Delivery, folder_of
from prospect.evidence.imagery.scene import Quality, Scene, Source, open_bands
from prospect.evidence.imagery.tables import SENSORS
from prospect.gis.rasters import open_raster

METADATA = r"(.*/)?MTD_MSIL(1C|2A)\.xml"
_BAND_IDS = ("1", "2", "3", "4", "5", "6", "7", "8", "8A", "9", "10", "11", "12")


def _calibration(root: ElementTree.Element) -> tuple[float, dict[str, float]]:
    """Reflectance is (value + the band's offset) / the first of these."""
    steps, offsets = 0.0, {}
    for element in root.iter():
        tag = element.tag.rpartition("}")[2].removeprefix("L2A_")
        if tag in ("QUANTIFICATION_VALUE", "BOA_QUANTIFICATION_VALUE"):
            steps = float(element.text or "")
        elif tag in ("RADIO_ADD_OFFSET", "BOA_ADD_OFFSET"):
            offsets[_BAND_IDS[int(element.attrib["band_id"])]] = float(element.text or "")
    if not steps > 0:
        raise ValueError("no quantification value")
    return steps, offsets


def open_sentinel(delivery: Delivery, metadata: str, crs: str | None) -> Scene:
    def image(name: str) -> list[str]:
        """Level 2A repeats bands at several resolutions; 20 m is the finest that has them all."""
        granule = folder_of(metadata) + "GRANULE/.*"
        endings = (rf"{granule}{name}{size}\.(jp2|tiff?)" for size in ("_20m", "", "_10m"))
        return next(filter(None, map(delivery.find, endings)), [])

    try:
        root = ElementTree.fromstring(delivery.metadata(metadata))
        steps, offsets = _calibration(root)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{delivery.address(metadata)} is damaged ({error}). Download it again.") from None
    chosen = {
        role: (band, found)
        for band, role in SENSORS["sentinel2"].items()
        if (found := image(f"IMG_DATA/.*_B{band:0>2}"))
    }
    if not chosen:
        raise InputError(f"{delivery.address(metadata)} has no band images under GRANULE. Unpack it whole.")
    sources, used, quality = {}, [metadata], None
    for role, (band, found) in chosen.items():
        raster = open_bands([delivery.address(name) for name in found], crs)
        sources[role], used = Source(raster, 1, 1 / steps, offsets.get(band, 0) / steps), used + found
    for name, scheme, bands in (("_SCL", "SCL", (1,)), ("MSK_CLASSI_B00", "MSK_CLASSI", (1, 2, 3))):
        if quality is None and (found := image(name)):
            raster = open_raster([delivery.address(each) for each in found], crs)
            quality, used = Quality(raster, scheme, bands), used + found
    return Scene(
        Path(delivery.address(metadata)).parent.stem,
        "sentinel2",
        "surface" if "2A" in metadata[-6:].upper() else "top of atmosphere",
        sources,
        delivery.on_disk(used),
        quality,
        root.findtext(".//{*}PRODUCT_START_TIME", "")[:10],
    )
