"""Small synthetic scenes, and files of them laid out as providers deliver them."""

import numpy as np
import rasterio
from affine import Affine

from prospect.evidence.imagery import Imagery, imagery_grid
from prospect.recipe.derived import ImagerySpec
from prospect.workers import Workers

ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
NUMBERED = dict(zip(ROLES, range(1, 7), strict=True))
ROCK = np.array([0.14, 0.19, 0.24, 0.28, 0.36, 0.31])[:, None, None]


def desert(height=60, width=80, seed=0):
    """Reflectance that varies in light, slope of spectrum, iron and clay."""
    light, tilt, iron, clay = np.random.default_rng(seed).normal(size=(4, 1, height, width))
    shapes = np.array([np.linspace(-1, 1, 6), [-1, 0, 0.7, 0, 0, 0], [0, 0, 0, 0, 0.5, -0.6]])[
        ..., None, None
    ]
    bands = ROCK * (1 + 0.1 * light + 0.07 * tilt * shapes[0] + 0.04 * (iron * shapes[1] + clay * shapes[2]))
    return (bands + np.random.default_rng(seed + 1).normal(0, 0.001, bands.shape)).astype(np.float32)


def save(path, cells, names=None, *, cell=30, row=0, col=0, tags=None, scale=None, driver="GTiff", **options):
    cells = cells[None] if cells.ndim == 2 else cells
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = Affine(cell, 0, 500000 + col * cell, 0, -cell, 7e6 - row * cell)
    count, height, width = cells.shape
    with rasterio.open(
        path, "w", driver, width, height, count, "EPSG:32750", transform, cells.dtype, **options
    ) as file:
        file.write(cells)
        if names:
            file.descriptions = names
        if tags:
            file.update_tags(**tags)
        if scale:
            file.scales, file.offsets = [scale[0]] * count, [scale[1]] * count
    return path


def spec_for(paths, **keys):
    return ImagerySpec(
        kind="imagery", path=[str(p) for p in (paths if isinstance(paths, list) else [paths])], **keys
    )


def prepared(paths, grid=None, **keys):
    spec = paths if isinstance(paths, ImagerySpec) else spec_for(paths, **keys)
    layer = Imagery("scene", spec, grid or imagery_grid(spec))
    layer.prepare(Workers())
    return layer


def whole(layer):
    return dict(zip((feature.name for feature in layer.features), layer.read(layer.grid.whole), strict=True))


def reflectance(paths, **keys):
    values = whole(prepared(paths, **{"alteration": [], "reflectance": True, "mask": []} | keys))
    return np.array([values[role] for role in ROLES if role in values])


def reasons(layer):
    names = np.array([*layer.features[-1].classes, "outside"])
    return names[np.nan_to_num(whole(layer)["mask"], nan=-1).astype(int)]


def counts(bands, scale=1e-4, offset=0, dtype=np.uint16):
    return np.nan_to_num(np.round((bands - offset) / scale)).astype(dtype)


def landsat7(folder, bands, saturation, date="2010-01-09", cloud=0):
    """Collection 2 Level 2, whose QA_PIXEL declares its fill value of 1 as nodata."""
    entries = {"PROCESSING_LEVEL": '"L2SP"', "COLLECTION_NUMBER": "02", "SENSOR_ID": '"ETM"'}
    entries |= {"DATE_ACQUIRED": date, "CLOUD_COVER_LAND": cloud}
    quality = np.where(np.isnan(bands).all(axis=0), 1, 5440).astype(np.uint16)
    quality[-1, -1] = 1
    files = {
        "QUALITY_L1_PIXEL": save(folder / "LE07_QA_PIXEL.TIF", quality, nodata=1),
        "QUALITY_L1_RADIOMETRIC_SATURATION": save(folder / "LE07_QA_RADSAT.TIF", saturation),
    }
    for number, band in zip("123457", counts(bands, 2.75e-5, -0.2), strict=True):
        files[f"BAND_{number}"] = save(folder / f"LE07_SR_B{number}.TIF", band, nodata=0)
        entries |= {f"REFLECTANCE_MULT_BAND_{number}": 2.75e-05, f"REFLECTANCE_ADD_BAND_{number}": -0.2}
    entries |= {f"FILE_NAME_{key}": f'"{file.name}"' for key, file in files.items()}
    (folder / "LE07_MTL.txt").write_text("".join(f"  {key} = {value}\n" for key, value in entries.items()))
    return folder


def sentinel(folder, bands, level="2A", offset=-1000, classes=None):
    """A SAFE folder at 20 m. Level 1C has its visible bands at 10 m."""
    safe = folder / f"S2B_MSIL{level}_20230101T020000.SAFE"
    granule = safe / "GRANULE" / f"L{level}_T50JNQ"
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    for name, band in zip(("B02", "B03", "B04", "B8A", "B11", "B12"), bands, strict=True):
        stored = counts(band, offset=offset / 10000)
        fine = 2 if level == "1C" and name < "B05" else 1
        file = f"R20m/T50JNQ_20230101_{name}_20m.jp2" if level == "2A" else f"T50JNQ_20230101_{name}.jp2"
        save(granule / "IMG_DATA" / file, stored.repeat(fine, 0).repeat(fine, 1), cell=20 / fine, **lossless)
    save(granule / "QI_DATA/MSK_DETFOO_B02.jp2", np.ones((9, 9), np.uint8), **lossless)
    if classes is not None and level == "2A":
        save(granule / "IMG_DATA/R20m/T50JNQ_20230101_SCL_20m.jp2", classes, cell=20, **lossless)
    elif classes is not None:
        save(granule / "QI_DATA/MSK_CLASSI_B00.jp2", classes, cell=60, **lossless)
    steps, shift = (
        ("BOA_QUANTIFICATION_VALUE", "BOA_ADD_OFFSET")
        if level == "2A"
        else ("QUANTIFICATION_VALUE", "RADIO_ADD_OFFSET")
    )
    offsets = "".join(f'<{shift} band_id="{n}">{offset}</{shift}>' for n in range(13 if offset else 0))
    (safe / f"MTD_MSIL{level}.xml").write_text(
        '<n1:Product xmlns:n1="urn:test"><PRODUCT_START_TIME>2023-01-01T02:00:00Z</PRODUCT_START_TIME>'
        f'<{steps} unit="none">10000</{steps}>{offsets}</n1:Product>'
    )
    return safe
