"""The names that a class raster gives its codes: category names, or an attribute table."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import rasterio.shutil
from rasterio.io import MemoryFile

from prospect.errors import InputError
from prospect.gis.columns import clean_text, find_column, folded
from prospect.gis.datasets import opened
from prospect.gis.paths import is_local
from prospect.gis.vector_file import companion_files, read_attributes

_TEXT, _CODE = "2", "5"  # GDAL's GFT_String and GFU_MinMax


def legend_files(path: str) -> list[str]:
    """ArcGIS's attribute table and its code page, which GDAL does not count among the raster's files."""
    table = Path(f"{path}.vat.dbf")
    return companion_files(str(table)) if is_local(path) and table.is_file() else []


def class_names(path: str, field: str | None, encoding: str | None) -> dict[float, str]:
    """From the column `field`, else category names, else the first column that names each code apart."""
    with opened(path) as dataset, MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(dataset, copy.name, driver="VRT")  # rasterio shows them no other way
        band, tags = ElementTree.fromstring(copy.read()).findall("VRTRasterBand")[0], dataset.tags(1)
        in_order = dataset.driver == "HFA"  # Imagine keeps a row for every code, and no column of them
    listed = dict(enumerate(each.text for each in band.iterfind("CategoryNames/Category")))
    listed |= {int(key[6:]): name for key, name in tags.items() if re.fullmatch(r"CLASS_\d+", key)}
    if not field and (names := _named(pd.Series(listed, dtype=object))):
        return names
    beside = legend_files(path)
    table = _by_code(read_attributes(beside[0], encoding) if beside else _embedded_table(band, in_order))
    if field and table.empty:
        raise InputError(f"{path} is a raster with no attribute table, so `field` does not apply. Remove it.")
    if field:
        return _named(table[find_column(field, table.columns, path)])
    columns = (_named(table[name]) for name in table.select_dtypes(["object", "string"]))
    return next((names for names in columns if len(set(names.values())) == len(names) > len(table) / 2), {})


def _named(column: pd.Series) -> dict[float, str]:
    names = {float(code): clean_text(str(name)) for code, name in column.dropna().items()}  # type: ignore[arg-type]
    return {code: name for code, name in names.items() if name}


def _by_code(table: pd.DataFrame) -> pd.DataFrame:
    """Nothing, for a table of ranges or a histogram."""
    codes = [name for name in table.select_dtypes("number") if folded(name) == "value"]
    return table.set_index(codes[0]) if codes else pd.DataFrame()


def _embedded_table(band: ElementTree.Element, in_order: bool) -> pd.DataFrame:
    if (table := band.find("GDALRasterAttributeTable")) is None:
        return pd.DataFrame()
    rows = [[cell.text for cell in row] for row in table.iterfind("Row")]
    columns = {}
    if in_order or "Row0Min" in table.attrib:
        first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
        columns["value"] = pd.Series([first + step * row for row in range(len(rows))])
    for index, column in enumerate(table.iterfind("FieldDefn")):
        cells = pd.Series([row[index] for row in rows], dtype=object)
        name = "value" if column.findtext("Usage") == _CODE else column.findtext("Name", "")
        columns[name] = cells if column.findtext("Type") == _TEXT else pd.to_numeric(cells, errors="coerce")
    return pd.DataFrame(columns)
