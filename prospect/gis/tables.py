"""CSV and Excel tables, as spreadsheets really save them."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import pandas as pd

from prospect.errors import InputError
from prospect.gis.columns import clean_text, coordinate_pairs, folded
from prospect.gis.numerals import assays, decimal_marks, is_missing, numbers, plain_numerals
from prospect.gis.paths import read_bytes, require_unpacked_size, suffix

__all__ = ["assays", "is_table", "numbers", "read_table"]

TEXT_TABLES = {".csv", ".tsv", ".txt", ".psv"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MOST_BYTES = 5 * 10**8  # a table is held whole. A workbook may unpack to four times this
_HEAD = 50  # the header is looked for in this many rows that are not blank
_NUMERAL = r"[-+<>]?[\d.,]+(?:[eE][-+]?\d+)?"
_AS_DISPLAYED = r"-?\d([.,]\d\d?)?E\+0[5-7]"  # 7.51E+06, from a column that was too narrow

csv.field_size_limit(2**31 - 1)  # a polygon in WKT can pass the usual 128 kB

Rows = Iterable[list[str]]


def is_table(path: str) -> bool:
    return suffix(path) in TEXT_TABLES | WORKBOOKS


def read_table(
    path: str,
    *,
    layer: str | None = None,
    encoding: str | None = None,
    expected: tuple[str, ...] = (),
    wanted: Callable[[str], bool] = bool,
) -> pd.DataFrame:
    """The table, indexed by the row numbers that a spreadsheet shows. Columns of numerals are numeric.

    `expected` names columns that help to tell the header from titles above it. A column whose name is not
    `wanted`, and that does not place the rows, is left empty: a survey may have hundreds.
    """
    rows, separator = (
        (_sheet_rows(path, layer, expected), "") if suffix(path) in WORKBOOKS else _text_rows(path, encoding)
    )
    filled = ((number, row) for number, row in enumerate(rows, 1) if clean_text("".join(row)))
    head = {number: list(map(clean_text, row)) for number, row in islice(filled, _HEAD)}
    if len(head) < 2:
        raise InputError(f"{path} has no rows of data. It needs a row of column names and rows below it.")
    start = _header_row(head, expected)
    header, below = head[start], [(number, row) for number, row in head.items() if number > start]
    axes = set(map(folded, expected or [name for pair in coordinate_pairs(header) for name in pair[:2]]))
    # WKT ends with a bracket.
    shapes = {place for _, row in below for place, cell in enumerate(row) if cell.endswith(")")}
    places = [
        at
        for at, name in enumerate(header)
        if name and (wanted(name) or folded(name) in axes or at in shapes)
    ]
    body, sample = {}, list[str]()
    for count, (number, row) in enumerate(_data_rows(chain(below, filled), header, separator, path)):
        body[number] = [clean_text(row[place]) or None for place in places]
        sample += row if count < 500 or count % 500 == 0 else ()
    texts = pd.DataFrame(list(body.values()), list(body), places, dtype="string")
    _refuse_rounded({header[at]: texts[at] for at in places if folded(header[at]) in axes}, path)
    mark = _usual_mark(pd.Series(list(map(clean_text, sample)), dtype="string"), separator)
    named = {at: _typed(texts[at], mark) if at in texts else None for at, name in enumerate(header) if name}
    return pd.DataFrame(named, index=texts.index).set_axis([name for name in header if name], axis=1)


def _data_rows(
    rows: Iterable[tuple[int, list[str]]], header: list[str], separator: str, path: str
) -> Iterator[tuple[int, list[str]]]:
    """At the header's width. A separator too many, or too few spaces, would put values under wrong names."""
    width, named = len(header), sum(map(bool, header))
    for number, row in rows:
        first = clean_text(row[0])
        is_remark = first.startswith("#") and not clean_text("".join(row[1:]))
        if is_remark or (first == header[0] and list(map(clean_text, row)) == header):
            continue
        if separator and (
            clean_text("".join(row[width:])) or (separator == " " and sum(map(bool, row)) < named)
        ):
            raise InputError(
                f"{path}: row {number} has {len(row)} cells but the header has {width}. Put quotes around "
                f"any cell that holds {separator!r}, or save the table as CSV from a spreadsheet."
            )
        yield number, row + [""] * (width - len(row))


def _text_rows(path: str, encoding: str | None) -> tuple[Rows, str]:
    try:
        text = read_bytes(path, MOST_BYTES).decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or name its encoding with "
            'the `encoding` key, such as encoding = "cp1252", "gbk" or "utf-16".'
        ) from None
    if text.count("\0") > len(text) / 4:
        raise InputError(f'{path} looks like UTF-16 text. Set encoding = "utf-16".')
    separator = max("\t;|, ", key=lambda candidate: _regularity(text[: 2**16], candidate))
    return _parsed(text, separator, path), separator


def _parsed(text: str, separator: str, path: str) -> Rows:
    done = 0
    try:
        for row in _split(text, separator, strict=True):
            done += 1
            yield row
    except csv.Error as error:
        raise InputError(
            f"{path}: row {done + 1} cannot be read ({error}). Look for an unclosed quote."
        ) from None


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

    content = io.BytesIO(read_bytes(path, MOST_BYTES))
    with suppress(zipfile.BadZipFile):  # the old .xls is no zip
        require_unpacked_size(path, zipfile.ZipFile(content), 4 * MOST_BYTES)
    content.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(content)
        merges = suffix(path) != ".ods"  # Calamine does not read those of OpenDocument
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save its table again, alone."
        ) from None
    names = [name for name, sheet in sheets.items() if sheet.height]
    if layer is None:  # sheets of notes do not count
        names = [n for n in names if any(_is_header(row, expected) for row in rows(n, _HEAD))] or names
    return rows(choose_layer(names, layer, path)) if names else []


def _cell_text(cell: object) -> str:
    if cell == "":
        return ""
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


def _refuse_rounded(axes: dict[str, pd.Series], path: str) -> None:
    """A spreadsheet saves a CSV as it is displayed, which can move a northing by kilometres."""
    for name, column in axes.items():
        cells = column.dropna().head(_HEAD)
        if cells.str.fullmatch(_AS_DISPLAYED).sum() * 2 > len(cells):
            raise InputError(
                f"{path}: column '{name}' was saved rounded, as in {cells.iloc[0]}. Give it the "
                "Number format in the original spreadsheet and save it again, or use the workbook itself."
            )


def _usual_mark(samples: pd.Series, separator: str) -> str | None:
    """The table's decimal mark, for the columns that do not prove their own."""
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
