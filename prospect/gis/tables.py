"""CSV and Excel tables, as spreadsheets really save them."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import pandas as pd

from prospect.errors import InputError
from prospect.gis.columns import coordinate_pairs, folded
from prospect.gis.numerals import assays, decimal_marks, is_missing, numbers, plain_numerals
from prospect.gis.paths import read_bytes, suffix

__all__ = ["assays", "is_table", "numbers", "read_table"]

TEXT_TABLES = {".csv", ".tsv", ".txt", ".psv"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_HEAD = 50  # the header is looked for in this many rows that are not blank
_NUMERAL = re.compile(r"[-+<>]?[\d.,]+(?:[eE][-+]?\d+)?")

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
        (_sheet_rows(path, layer), "") if suffix(path) in WORKBOOKS else _text_rows(path, encoding)
    )
    filled = {number: row for number, row in enumerate(rows, 1) if any(row)}
    if len(filled) < 2:
        raise InputError(f"{path} has no rows of data. It needs a row of column names and rows below it.")
    start = _header_row(dict(islice(filled.items(), _HEAD)), expected)
    header = filled[start]
    body = {n: row for n, row in filled.items() if n > start and row != header and not _is_remark(row)}
    if separator:
        _refuse_spilled(body, len(header), separator, path)
    cells = [(row + [""] * len(header))[: len(header)] for row in body.values()]
    texts = pd.DataFrame(cells, index=list(body), columns=range(len(header)), dtype="string")
    texts = texts.mask(texts == "")[[place for place, name in enumerate(header) if name]]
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
    try:
        separator = max("\t;|, ", key=lambda candidate: _regularity(text[: 2**16], candidate))
        return _split(text, separator), separator
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table ({error}). Look for an unclosed quote.") from None


def _split(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in reader]
    if (
        rows
        and any(cell.count("\n") > 1 and separator in cell for cell in rows[-1][-1:])
        and text.count('"') % 2
    ):
        raise csv.Error(f"row {len(rows)} runs to the end of the file")
    return rows


def _regularity(text: str, separator: str) -> tuple[bool, float]:
    """How well a separator splits the text: into a header with coordinates, and into rows of one length."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = list(islice(filter(any, reader), _HEAD))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    named = any(coordinate_pairs(cell.strip() for cell in row[:500]) for row in rows[:10])
    return named and separator != " ", max(widths.values(), default=0) / (2 if separator == " " else 1)


def _sheet_rows(path: str, layer: str | None) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        names = [name for name, sheet in sheets.items() if sheet.height]
        if not names:
            return []
        rows = sheets[choose_layer(names, layer, path)].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again.") from None
    return [[_cell_text(cell) for cell in row] for row in rows]


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell).strip()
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


def _header_row(head: dict[int, list[str]], expected: tuple[str, ...]) -> int:
    """The first row that names the coordinates or, failing that, the first that is as wide as the data."""
    for number, row in head.items():
        names = set(map(folded, row))
        if names >= set(map(folded, expected)) if expected else coordinate_pairs(row):
            return number
    widths = {number: sum(map(bool, row)) for number, row in head.items()}
    usual = sorted(widths.values())[len(widths) // 2]
    return next(number for number, width in widths.items() if width >= usual)


def _refuse_spilled(body: dict[int, list[str]], width: int, separator: str, path: str) -> None:
    for number, row in body.items():
        if any(row[width:]):
            raise InputError(
                f"{path}: row {number} has {len(row)} cells but the header has {width}. "
                f"Put quotes around any cell that holds {separator!r}, or save the table again from a spreadsheet."
            )


def _usual_mark(texts: pd.DataFrame, separator: str) -> str | None:
    """The table's decimal mark, for the columns that do not prove their own."""
    proven = set().union(*(decimal_marks(texts[place].head(1000)) for place in texts))
    if (
        not proven
        and separator == ";"
        and any(texts[place].str.fullmatch(r"-?\d+,\d+").any() for place in texts)
    ):
        return ","
    return proven.pop() if len(proven) == 1 else None


def _typed(texts: pd.Series, mark: str | None) -> pd.Series:
    plain = plain_numerals(texts, mark)
    present = plain[~is_missing(plain)]
    if pd.to_numeric(present, errors="coerce").isna().any() or present.empty:
        return plain if present.str.fullmatch(_NUMERAL.pattern).sum() * 2 >= len(present) else texts
    values = pd.to_numeric(present.astype(object))
    # Codes such as 1.1 and 1.10, or 07 and 7, may be different units.
    return values.reindex(texts.index) if values.nunique() == present.nunique() else plain
