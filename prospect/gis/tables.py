"""CSV and Excel tables, as spreadsheets really save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from prospect.errors import InputError
from prospect.gis.columns import clean_text, coordinate_pairs, folded
from prospect.gis.numerals import assays, decimal_marks, is_missing, numbers, plain_numerals
from prospect.gis.paths import read_bytes, suffix

__all__ = ["assays", "is_table", "numbers", "read_table"]

TEXT_TABLES = {".csv", ".tsv", ".txt", ".psv"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_HEAD = 50  # the header is looked for in this many rows that are not blank
_NUMERAL = r"[-+<>]?[\d.,]+(?:[eE][-+]?\d+)?"
_AS_DISPLAYED = r"-?\d([.,]\d\d?)?E\+0[5-7]"  # 7.51E+06, from a column that was too narrow

csv.field_size_limit(2**31 - 1)  # a polygon in WKT can pass the usual 128 kB

Rows = list[list[str]]


def is_table(path: str) -> bool:
    return suffix(path) in TEXT_TABLES | WORKBOOKS


def read_table(
    path: str, *, layer: str | None = None, encoding: str | None = None, expected: tuple[str, ...] = ()
) -> pd.DataFrame:
    """The table, indexed by the row numbers that a spreadsheet shows. Columns of numerals are numeric.

    `expected` names columns that help to tell the header from titles above it.
    """
    rows, separator = (
        (_sheet_rows(path, layer, expected), "") if suffix(path) in WORKBOOKS else _text_rows(path, encoding)
    )
    filled = {number: row for number, row in enumerate(rows, 1) if any(row)}
    if len(filled) < 2:
        raise InputError(f"{path} has no rows of data. It needs a row of column names and rows below it.")
    start = _header_row(dict(islice(filled.items(), _HEAD)), expected)
    header = filled[start]
    body = {n: row for n, row in filled.items() if n > start and row != header and not _is_remark(row)}
    if separator:
        _refuse_shifted(body, header, separator, path)
    cells = [(row + [""] * len(header))[: len(header)] for row in body.values()]
    texts = pd.DataFrame(cells, index=list(body), columns=range(len(header)), dtype="string")
    texts = texts.mask(texts == "")[[place for place, name in enumerate(header) if name]]
    _refuse_rounded(texts, header, expected, path)
    mark = _usual_mark(texts, separator)
    table = pd.DataFrame({place: _typed(texts[place], mark) for place in texts}, index=texts.index)
    return table.set_axis([name for name in header if name], axis=1)


def _is_remark(row: list[str]) -> bool:
    return row[0].startswith("#") and not any(row[1:])


def _text_rows(path: str, encoding: str | None) -> tuple[Rows, str]:
    try:
        text = read_bytes(path).decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or name its encoding with "
            'the `encoding` key, such as encoding = "cp1252", "gbk" or "utf-16".'
        ) from None
    if text.count("\0") > len(text) / 4:
        raise InputError(f'{path} looks like UTF-16 text. Set encoding = "utf-16".')
    rows: Rows = []
    try:
        separator = max("\t;|, ", key=lambda candidate: _regularity(text[: 2**16], candidate))
        for row in _split(text, separator, strict=True):
            rows.append(list(map(clean_text, row)))
    except csv.Error as error:
        raise InputError(
            f"{path}: row {len(rows) + 1} cannot be read ({error}). Look for an unclosed quote."
        ) from None
    return rows, separator


def _split(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )


def _regularity(text: str, separator: str) -> tuple[bool, float]:
    """How well a separator splits the text: into a header with coordinates, and into rows of one length."""
    rows = list(islice(filter(any, _split(text, separator)), _HEAD))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    named = any(coordinate_pairs(cell.strip() for cell in row[:500]) for row in rows[:10])
    return named and separator != " ", max(widths.values(), default=0) / (2 if separator == " " else 1)


def _sheet_rows(path: str, layer: str | None, expected: tuple[str, ...]) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    def rows(name: str, most: int | None = None) -> Rows:
        cells = sheets[name].to_python(skip_empty_area=False, nrows=most)
        texts = [[_cell_text(cell) for cell in row] for row in cells]
        for (top, col), (bottom, _) in sheets[name].merged_cell_ranges or ():  # each row of a merge shows it
            for row in texts[top + 1 : bottom + 1]:
                row[col : col + 1] = texts[top][col : col + 1]
        return texts

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        merges = suffix(path) != ".ods"  # Calamine does not read those of OpenDocument
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again.") from None
    names = [name for name, sheet in sheets.items() if sheet.height]
    if layer is None:  # sheets of notes do not count
        names = [n for n in names if any(_is_header(row, expected) for row in rows(n, _HEAD))] or names
    return rows(choose_layer(names, layer, path)) if names else []


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return clean_text(str(cell))
    # The exponent shows that the point is a decimal one, whatever the text cells around it use.
    return str(int(cell)) if cell.is_integer() else re.sub(r"^-?\d+\.\d{3}$", r"\g<0>e0", repr(cell))


def choose_layer(names: list[str], layer: str | None, path: str) -> str:
    """The one layer or sheet that is meant."""
    found = [name for name in names if layer is None or name == layer]
    found = found or [name for name in names if folded(name) == folded(layer)]
    if len(found) == 1:
        return found[0]
    problem = f"has no layer '{layer}'" if layer else f"has {len(names)} layers"
    raise InputError(f"{path} {problem}. Set the `layer` key to one of: {', '.join(names)}.")


def _is_header(row: list[str], expected: tuple[str, ...]) -> bool:
    return set(map(folded, row)) >= set(map(folded, expected)) if expected else bool(coordinate_pairs(row))


def _header_row(head: dict[int, list[str]], expected: tuple[str, ...]) -> int:
    """The first row that names the coordinates or, failing that, the first that is as wide as the data."""
    widths = {number: sum(map(bool, row)) for number, row in head.items()}
    usual = sorted(widths.values())[len(widths) // 2]
    named = [number for number, row in head.items() if _is_header(row, expected)]
    wide = [number for number, width in widths.items() if width >= usual]
    # A title such as "Sites, easting, northing" names the coordinates too, but is narrower than the data.
    return next((number for number in named if number in wide), (named or wide)[0])


def _refuse_shifted(body: dict[int, list[str]], header: list[str], separator: str, path: str) -> None:
    """A separator too many, or too few spaces, would put values under the wrong names."""
    width = len(header)
    for number, row in body.items():
        if any(row[width:]) or (separator == " " and sum(map(bool, row)) < sum(map(bool, header))):
            raise InputError(
                f"{path}: row {number} has {len(row)} cells but the header has {width}. Put quotes around "
                f"any cell that holds {separator!r}, or save the table as CSV from a spreadsheet."
            )


def _refuse_rounded(texts: pd.DataFrame, header: list[str], expected: tuple[str, ...], path: str) -> None:
    """A spreadsheet saves a CSV as it is displayed, which can move a northing by kilometres."""
    axes = set(map(folded, expected or [name for pair in coordinate_pairs(header) for name in pair[:2]]))
    for place in texts:
        cells = texts[place].dropna().head(_HEAD)
        if folded(header[place]) in axes and cells.str.fullmatch(_AS_DISPLAYED).sum() * 2 > len(cells):
            raise InputError(
                f"{path}: column '{header[place]}' was saved rounded, as in {cells.iloc[0]}. Give it the "
                "Number format in the original spreadsheet and save it again, or use the workbook itself."
            )


def _usual_mark(texts: pd.DataFrame, separator: str) -> str | None:
    """The table's decimal mark, for the columns that do not prove their own."""
    samples = pd.Series(texts.iloc[:: len(texts) // 500 + 1].to_numpy().ravel(), dtype="string")
    proven = decimal_marks(samples)
    if not separator:  # a workbook's numeric cells say nothing of how its text was typed
        proven.discard(".")
    if not proven and separator == ";" and samples.str.fullmatch(r"-?\d+,\d+").any():
        return ","
    return proven.pop() if len(proven) == 1 else None


def _typed(texts: pd.Series, mark: str | None) -> pd.Series:
    """The column as numbers if it holds nothing else, working on each distinct text once."""
    codes, uniques = texts.factorize()
    distinct = pd.Series(uniques, dtype="string")
    plain = plain_numerals(distinct, mark)
    present = plain[~is_missing(plain)]
    values = pd.to_numeric(present.astype(object), errors="coerce")
    # Codes such as 1.1 and 1.10, or 07 and 7, may be different units, so they stay text.
    if len(present) and values.nunique() == len(present):
        chosen = values
    else:
        chosen = plain if present.str.fullmatch(_NUMERAL).sum() * 2 >= len(present) else distinct
    return chosen.reindex(codes).set_axis(texts.index)
