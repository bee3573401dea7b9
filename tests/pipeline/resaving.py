"""Ways to save the synthetic district again. Each writes its files and gives the recipe's new tables.

Those that spoil it also give the cause that the error must name.
"""

import geopandas
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine

from prospect.gis.grid import Window
from tests.gis.making import write_raster, write_vector


def changed(district, name, **keys):
    return {"layers": district.layers(**{name: district.tables["layers"][name] | keys})}


def deposit_frame(district):
    return geopandas.GeoDataFrame(geometry=district.deposits, crs=district.grid.crs)


def mosaic(district):
    for number, part in enumerate(district.grid.whole.split(33, 60)):
        values = district.magnetics[part.within(district.grid.whole)]
        write_raster(district.folder / f"磁 é {9 - number}.tif", values, district.grid.part(part))
    return changed(district, "magnetics", path="磁 é *.tif")


def south_up_doubles(district):
    flipped = district.grid.transform @ Affine(1, 0, 0, 0, -1, district.grid.height)
    values = district.magnetics[::-1].astype("float64")
    write_raster(district.folder / "up.img", values, district.grid, "ENVI", transform=flipped)
    return changed(district, "magnetics", path="up.img")


def larger_with_fill(district):
    grid = district.grid.part(district.grid.whole.padded(7))
    write_raster(district.folder / "more.tif", np.pad(district.noise, 7, constant_values=-9999), grid)
    return changed(district, "noise", path="more.tif")


def class_raster(district):
    coded = zip(district.geology.geometry, [40, 7, 300, 12] * 4, strict=True)
    codes = rasterio.features.rasterize(coded, district.grid.shape, transform=district.grid.transform)
    write_raster(district.folder / "units.tif", codes.astype("int16"), district.grid)
    return {"layers": district.layers(geology={"kind": "categories", "path": "units.tif"})}


def dissolved_shapefile_in_degrees(district):
    units = district.geology.dissolve("unit").reset_index()[::-1].rename(columns={"unit": "UNIT"})
    units.set_geometry(units.segmentize(200)).to_crs(4326).to_file(district.folder / "units.shp")
    return changed(district, "geology", path="units.shp")


def faults_as_one_3d_feature_in_the_next_zone(district):
    lines = shapely.force_3d(shapely.multilinestrings(district.faults.segmentize(500).reverse()), 300)
    geopandas.GeoSeries([lines], crs=32750).to_crs(32751).to_file(district.folder / "lines.fgb")
    return changed(district, "faults", path="lines.fgb")


def shuffled_csv_from_a_spreadsheet(district):
    points = deposit_frame(district).to_crs(4326).sample(frac=1, random_state=0).geometry
    table = pd.DataFrame({"LATITUDE": points.y, "LONGITUDE": points.x, "metal": "Cu"})
    table = pd.concat([table, table[:3], table[:9].assign(LATITUDE=-22.65, metal="Au")])
    table.to_csv(district.folder / "d.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    return {"deposits": {"path": "d.csv", "crs": "EPSG:4326", "where": "metal == 'Cu'"}}


def excel(district):
    table = pd.DataFrame(shapely.get_coordinates(district.deposits), columns=["Easting", "Northing"])
    table.to_excel(district.folder / "d.xlsx", index=False)
    return {"deposits": {"path": "d.xlsx", "crs": 32750}}


def small_outlines(district):
    write_vector(district.folder / "outlines.gpkg", shapely.buffer(district.deposits, 30))
    return {"deposits": {"path": "outlines.gpkg"}}


def grid_spelt_out(district):
    write_vector(district.folder / "all.gpkg", [district.grid.polygon()])
    return {"grid": {"crs": "+proj=utm +zone=50 +south +datum=WGS84", "resolution": 100, "area": "all.gpkg"}}


def padded_with_zeros(district):
    grid = district.grid.part(district.grid.whole.padded(9))
    write_raster(district.folder / "padded.tif", np.pad(district.magnetics, 9), grid)
    return changed(district, "magnetics", path="padded.tif") | {"grid": {"like": "noise.tif"}}


def units_as_text_in_mixed_case(district):
    units = district.geology.to_wkt(rounding_precision=-1)
    units.loc[8:, "unit"] = units.unit[8:].str.upper()
    units.to_csv(district.folder / "units! v2.csv", index=False)
    return changed(district, "geology", path="Units! V2.csv", crs="EPSG:32750")


def no_crs(district):
    write_raster(district.folder / "bare.tif", district.noise, district.grid, crs=None)
    return changed(district, "noise", path="bare.tif"), "bare.tif has no CRS"


def missing(district):
    return changed(district, "faults", path="fault.gpkg"), "Did you mean 'faults.gpkg'"


def wrong_zone(district):
    write_raster(district.folder / "zone.tif", district.noise, district.grid, crs="EPSG:32751")
    return changed(district, "noise", path="zone.tif"), "would fit in EPSG:32750"


def swapped(district):
    write_vector(district.folder / "yx.gpkg", deposit_frame(district).to_crs(4326).transform(np.fliplr), 4326)
    return {"deposits": {"path": "yx.gpkg"}}, "look swapped"


def too_few(district):
    write_vector(district.folder / "few.gpkg", district.deposits[:3])
    return {"deposits": {"path": "few.gpkg"}}, "only 3 usable"


def no_deposits(district):
    return {"deposits": None}, "no [deposits] table"


def no_such_field(district):
    return changed(district, "geology", field="units"), "Did you mean 'unit'"


def no_such_band(district):
    return changed(district, "noise", bands=[2]), "has 1 band(s)"


def resolution_in_degrees(district):
    return {"grid": {"resolution": 0.0003}}, "never degrees"


def all_nodata(district):
    write_raster(district.folder / "void.tif", district.noise * np.nan, district.grid)
    return changed(district, "noise", path="void.tif"), "'noise' has only nodata"


def truncated_tile(district):
    for name, part in (("a", Window(0, 0, 80, 50)), ("b", Window(0, 50, 80, 50))):
        values = district.noise[part.within(district.grid.whole)]
        write_raster(path := district.folder / f"cut_{name}.tif", values, district.grid.part(part))
    path.write_bytes(path.read_bytes()[:9000])
    return changed(district, "noise", path="cut_*.tif"), "cut_b.tif cannot be read"


def workings_without_imagery(district):
    return {"deposits": {"path": "deposits.gpkg", "workings": "geology.gpkg"}}, "masks only"


def radius_in_degrees(district):
    return changed(district, "faults", radius=0.01), "never degrees or kilometres"


def filtered_mask(district):
    return {"grid": {"area": "noise.tif", "where": "id == 1"}}, "`where` does not apply"


def bounds_without_a_crs(district):
    grid = {"bounds": list(district.grid.bounds), "resolution": 100}
    return {"grid": grid, "layers": district.layers("faults")}, "`bounds` but no `crs`"


def deposits_as_evidence(district):
    return changed(district, "faults", path="deposits.gpkg"), "holds the deposits themselves"


def lines_as_area(district):
    return {"grid": {"area": "faults.gpkg"}}, "has no polygons"


def ids_as_units(district):
    district.geology.assign(OBJECTID=range(16)).to_file(district.folder / "ids.shp")
    return changed(district, "geology", path="ids.shp", field="objectid"), "looks like an ID"


def several_layers(district):
    for name in ("faults", "folds"):
        district.faults.to_file(district.folder / "several.gpkg", layer=name)
    return changed(district, "faults", path="several.gpkg"), "one of: faults, folds"


def rounded_deposits(district):
    points = deposit_frame(district).to_crs(4326).transform(lambda xy: xy.round(1))
    write_vector(district.folder / "round.gpkg", points, 4326)
    return {"deposits": {"path": "round.gpkg"}}, "rounded to about 11,119 m"


SAME = [
    mosaic,
    south_up_doubles,
    larger_with_fill,
    class_raster,
    dissolved_shapefile_in_degrees,
    shuffled_csv_from_a_spreadsheet,
    excel,
    small_outlines,
    grid_spelt_out,
    padded_with_zeros,
    units_as_text_in_mixed_case,
]
SPOILT_LAYERS = [
    no_crs,
    missing,
    wrong_zone,
    no_such_field,
    no_such_band,
    resolution_in_degrees,
    truncated_tile,
    lines_as_area,
    ids_as_units,
    several_layers,
]
SPOILT = [
    *SPOILT_LAYERS,
    radius_in_degrees,
    filtered_mask,
    bounds_without_a_crs,
    swapped,
    too_few,
    rounded_deposits,
    all_nodata,
    workings_without_imagery,
    deposits_as_evidence,
]
