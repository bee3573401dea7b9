"""Finding a column by the name that the user gave, or by its usual names."""

import re
import unicodedata
from collections.abc import Iterable

from prospect.errors import InputError, suggestion

# Each pair is one way to name x and y. Any other word in a name (MGA_East, Lon_WGS84) must be in both.
_AXES = [
    ("longitude|long|lon|lng|longitud|dlong|经度", "latitude|lat|latitud|dlat|纬度"),
    ("easting|eastings|east|este|leste", "northing|northings|north|norte"),
    ("x|xcoord|xcoordinate", "y|ycoord|ycoordinate"),
    ("e", "n"),
]


def clean_text(text: str) -> str:
    """Text that looks the same made the same, so that a unit's name does not make two units."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\0", "").strip()


def clean_cell(cell: object) -> object:
    """None for blank text. A number stays as it is."""
    return clean_text(cell) or None if isinstance(cell, str) else cell


def folded(name: object) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def find_column(name: str, columns: Iterable[str], path: str) -> str:
    """The column meant by `name`, ignoring case, spaces and underscores."""
    columns = list(columns)
    found = [each for each in columns if each == name] or [c for c in columns if folded(c) == folded(name)]
    if len(found) > 1:
        raise InputError(f"{path} has {len(found)} columns named '{name}'. Rename all but one.")
    if not found:
        hint = suggestion(name, columns) if columns else "It has none: a shapefile keeps them in its .dbf."
        raise InputError(f"{path} has no column '{name}'. {hint}")
    return found[0]


def _other_words(column: str, axis: str) -> tuple[str, ...] | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    words = re.findall(r"[^\W\d_]+|\d+", spaced.casefold())
    if re.fullmatch(axis, folded(column)):
        return ()
    rest = tuple(word for word in words if not re.fullmatch(axis, word))
    return rest if len(rest) == len(words) - 1 else None


def coordinate_pairs(columns: Iterable[str]) -> list[tuple[str, str, bool]]:
    """Every (x, y, whether named as longitude and latitude) that the column names suggest."""
    columns = list(dict.fromkeys(columns))
    pairs = []
    for number, axes in enumerate(_AXES):
        xs, ys = (
            [(c, rest) for c in columns if (rest := _other_words(c, axis)) is not None] for axis in axes
        )
        pairs += [(x, y, number == 0) for x, x_rest in xs for y, y_rest in ys if x_rest == y_rest]
    return pairs
