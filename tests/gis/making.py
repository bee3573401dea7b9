"""Small synthetic input files."""

import geopandas
import numpy as np
import rasterio
from affine import Affine
from pyproj import CRS

from prospect.gis.grid import Grid

UTM = CRS("EPSG:32750")
GRID = Grid(UTM, Affine(100, 0, 500_000, 0, -100, 7_500_000), 40, 50)
VALUES = np.random.default_rng(0).integers(1, 200, GRID.shape).astype("float32")


def write_raster(path, values=VALUES, grid=GRID, driver="GTiff", **profile):
    bands = values.reshape(-1, *values.shape[-2:])
    place = {"crs": grid.crs.to_wkt(), "transform": grid.transform} | profile
    with rasterio.open(path, "w", driver, *bands.shape[::-1], dtype=bands.dtype, **place) as dataset:
        dataset.write(bands)
    return str(path)


def write_vector(path, shapes, crs=UTM, options=None, **columns):
    geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=crs).to_file(path, **(options or {}))
    return str(path)
