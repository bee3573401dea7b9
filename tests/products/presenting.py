"""One small synthetic run with awkward text in it, shared by the tests of what people look at."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from affine import Affine
from pyproj import CRS

import prospect
from prospect.gis.cog import BandInfo
from prospect.gis.grid import Grid
from prospect.products import presentation
from prospect.products.maps import Map
from tests.districts import make_district, read_map

TITLE = """铜矿 <script>alert(1)</script> $x^2$ "A" & 'B' {{ 7*7 }}"""
UNIT = """矽卡岩 </td><img src=x onerror=alert(2)> ]]> "q" & \x0b$"""
LAYER = "磁 field-1"


def grid_of(crs, west, north, cell, shape=(80, 100)):
    return Grid(CRS(crs), Affine(cell, 0, west, 0, -cell, north), *shape)


def map_of(name, values, grid, band=None):
    values = np.asarray(values, np.float32)
    return Map(name, band or BandInfo(name), grid, grid.tiles(), lambda part: values[part.within(grid.whole)])


def awkward_run(tmp_path_factory):
    """Its district, output folder, and the findings that were presented."""
    return _run_in(tmp_path_factory.getbasetemp())


@cache
def _run_in(folder):
    district = make_district(folder / "presented" / "矿 district")
    district.geology.replace({"unit": {"skarn": UNIT}}).to_file(district.folder / "geology.gpkg")
    layers = district.layers("geology", "faults", **{LAYER: district.tables["layers"]["magnetics"]})
    recipe, out = district.variant(title=TITLE, layers=layers), district.folder / "out"
    with patch.object(presentation, "present_run", wraps=presentation.present_run) as present:
        prospect.run(recipe, out, workers=1)
    findings = present.call_args.args[0]  # its maps read scratch files, which are gone by now
    maps = {
        name: map_of(name, read_map(out / f"{name}.tif"), each.grid, each.band)
        for name, each in findings.maps.items()
    }
    return SimpleNamespace(district=district, out=out, findings=replace(findings, maps=maps))
