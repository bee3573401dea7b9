"""Sentinel-2 Levels 1C and 2A, from a SAFE folder, its zip, or band files beside its metadata."""

from xml.etree import ElementTree

from prospect.errors import InputError
from prospect.evidence.imagery.delivery import Delivery, folder_of
from prospect.evidence.imagery.scene import Quality, Scene, Source, open_bands
from prospect.evidence.imagery.tables import SENSORS
from prospect.gis.rasters import open_raster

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


def _image(delivery: Delivery, metadata: str, name: str) -> list[str]:
    """Level 2A repeats bands at several resolutions; 20 m is the finest that has them all."""
    start = rf"{folder_of(metadata)}(GRANULE/[^/]+/)?((IMG|QI)_DATA/)?(R\d0m/)?{name}"
    endings = (rf"{start}{size}\.{kind}" for size in ("_20m", "", "_10m") for kind in ("jp2", "tiff?"))
    found = next(filter(None, map(delivery.find, endings)), [])
    if len(found) > 1:
        raise InputError(
            f"{delivery.address(metadata)} describes one scene, but both {found[0]} and {found[1]} are "
            "with it. Give each scene its own folder."
        )
    return list(map(delivery.address, found))


def open_sentinel(delivery: Delivery, metadata: str, crs: str | None) -> Scene:
    address = delivery.address(metadata)
    try:
        root = ElementTree.fromstring(delivery.metadata(metadata))
        steps, offsets = _calibration(root)
        cover = root.findtext(".//{*}Cloud_Coverage_Assessment")
        cloud_cover = float(cover) if cover else None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{address} is damaged ({error}). Download it again.") from None
    chosen = {
        role: (found, offsets.get(band, 0))
        for band, role in SENSORS["sentinel2"].items()
        if (found := _image(delivery, metadata, f"(?!MSK_)([^/]*_)?B{band:0>2}"))
    }
    if not chosen:
        raise InputError(f"{address} has no band images under GRANULE or beside it. Unpack it whole.")
    qualities = (
        Quality(open_raster(found, crs), scheme, bands)
        for name, scheme, bands in (
            ("([^/]*_)?SCL", "SCL", (1,)),
            ("MSK_CLASSI_B00", "MSK_CLASSI", (1, 2, 3)),
        )
        if (found := _image(delivery, metadata, name))
    )
    return Scene(
        root.findtext(".//{*}PRODUCT_URI", address).removesuffix(".SAFE"),
        "sentinel2",
        "surface" if "2A" in metadata[-6:].upper() else "top of atmosphere",
        {
            role: Source(open_bands(found, crs), 1, 1 / steps, add / steps)
            for role, (found, add) in chosen.items()
        },
        metadata=address,
        quality=next(qualities, None),
        date=root.findtext(".//{*}PRODUCT_START_TIME", "")[:10],
        cloud_cover=cloud_cover,
        lacks="Download the product's 20 m bands too.",
    )
