"""The names that a class raster gives its codes: category names, or an attribute table."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import rasterio.shutil
from rasterio.io import MemoryFile

from prospect.errors import InputError
from prospect.gis.columns import clean_cell, find_column, folded
from prospect.gis.datasets import opened
from prospect.gis.paths import is_local
from prospect.gis.vector_file import companion_files, read_attributes
from prospect.notes import note

_TEXT, _NAME, _CODE = "2", "2", "5"  # GDAL's GFT_String, GFU_Name and GFU_MinMax
_NAMING = re.compile(r"name|unit|class|lith|rock|formation|strat|symb")
_NUMBERING = re.compile(r"colou?r|rgb|hex|date|[fgo]?id\d*$")  # these follow the code, not the unit

Names = dict[float, object]


def legend_files(path: str) -> list[str]:
    """ArcGIS's attribute table and its code page, which GDAL does not count among the raster's files."""
    if not (is_local(path) and Path(path).is_file()):
        return []
    wanted = f"{Path(path).name}.vat.dbf".casefold()
    tables = (each for each in Path(path).parent.glob("*.[dD][bB][fF]") if each.name.casefold() == wanted)
    return next((companion_files(str(table)) for table in tables), [])


def class_names(path: str, field: str | None, encoding: str | None) -> Names:
    """From the column `field`, else from category names, else from the column that is likeliest."""
    with opened(path) as dataset, MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(dataset, copy.name, driver="VRT")  # rasterio shows them no other way
        text, tags = copy.read().decode(encoding or "utf-8", "backslashreplace"), dataset.tags(1)
        in_order = dataset.driver == "HFA"  # Imagine keeps a row for every code
    band = ElementTree.fromstring(text).findall("VRTRasterBand")[0]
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
    marked = [each.findtext("Name") for each in band.iterfind(f"*/FieldDefn[Usage='{_NAME}']")]
    return _likeliest(table, marked, path)


def _likeliest(table: pd.DataFrame, marked: list[str | None], path: str) -> Names:
    """A column that would merge units is used only if the file marks it as their names."""
    texts = {column: _named(table[column]) for column in table.select_dtypes(["object", "string"])}
    usable = [
        column
        for column, names in texts.items()
        if (names and column in marked)
        or (len(set(names.values())) == len(names) > 1 and not _NUMBERING.search(folded(column)))
    ]
    if not usable:
        return {}
    chosen = min(usable, key=lambda column: (column not in marked, not _NAMING.search(folded(column))))
    if len(usable) > 1 and chosen not in marked:
        note(f"The units of {path} are named by the column '{chosen}'. To use another, set `field`.")
    return texts[chosen]


def _named(column: pd.Series) -> Names:
    cells = column.map(clean_cell).dropna()
    return dict(zip(cells.index.astype(float), cells, strict=True))


def _by_code(table: pd.DataFrame) -> pd.DataFrame:
    """Nothing, for a table of ranges."""
    for column in table.columns:
        if folded(column) == "value":
            codes = pd.to_numeric(table[column], errors="coerce")
            return table.assign(**{column: codes}).set_index(codes)[codes.notna().to_numpy()]
    return pd.DataFrame()


def _embedded_table(band: ElementTree.Element, in_order: bool) -> pd.DataFrame:
    if (table := band.find("GDALRasterAttributeTable")) is None:
        return pd.DataFrame()
    rows = [[cell.text for cell in row] for row in table.iterfind("Row")]
    columns = {}
    for index, column in enumerate(table.iterfind("FieldDefn")):
        cells = pd.Series([row[index] for row in rows], dtype=object)
        name = "Value" if column.findtext("Usage") == _CODE else column.findtext("Name", "")
        columns[name] = cells if column.findtext("Type") == _TEXT else pd.to_numeric(cells, errors="coerce")
    if "value" not in map(folded, columns) and (in_order or "Row0Min" in table.attrib):
        first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
        columns["Value"] = pd.Series([first + step * row for row in range(len(rows))])
    return pd.DataFrame(columns)
