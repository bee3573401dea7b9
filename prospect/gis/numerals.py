"""Numbers, assays and angles as people write them in tables."""

import re

import numpy as np
import pandas as pd

from prospect.errors import InputError
from prospect.gis.fills import CERTAIN, HUGE

_SIGN, _POWER = r"[<>≤≥]?=?\s*[-+−]?", r"(?:[eE][-+]?\d+)?"
_SPACES = " \u00a0\u202f'’"
_WITH_MARK = {
    mark: rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+(?:[{mark}]\d*)?"  # in groups of three
    rf"|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+){_POWER})"
    for mark, other in (".,", ",.")
}
_MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "<null>", "none"}
_NOT_ASSAYED = {"ns", "n.s.", "is", "i.s.", "i/s", "nss", "lnr", "snr", "nr"}
_BELOW_DETECTION = {
    "bdl",
    "b.d.l.",
    "bd",
    "b.d.",
    "bld",
    "nd",
    "n.d.",
    "<dl",
    "<lod",
    "<ld",
    "<mdl",
    "lod",
    "x",
}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # from Chinese and Japanese keyboards
# Laboratories' codes for a missing sample, such as -99 and -5555, which no detection limit resembles.
_FILLS = (*CERTAIN, -99, *(-int(digit * count) for digit in "123456789" for count in range(3, 7)))
_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([NSEWO]?)\s*([-+−]?){_PART}(?:[°º˚d:度\s]+(?:{_PART}(?:['′’m:分\s]+(?:{_PART}[\"″”'′’秒]*)?)?)?)?\s*([NSEWO]?)"
)


def decimal_marks(texts: pd.Series) -> set[str]:
    """The decimal marks that the texts prove: 1,5 proves a comma, but 1,500 proves nothing."""
    texts = texts.dropna().drop_duplicates()
    point, comma = (texts.str.fullmatch(_WITH_MARK[mark]) for mark in ".,")
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def plain_numerals(texts: pd.Series, usual_mark: str | None = None) -> pd.Series:
    """Numerals rewritten with a decimal point and no grouping. Other text, and doubtful ones, stay."""
    if not texts.str.contains(f"[,−{_SPACES}]" if usual_mark != "," else "[^0-9]", na=False).any():
        return texts
    proven = decimal_marks(texts)
    mark = proven.pop() if len(proven) == 1 else None if proven else usual_mark
    fits = {each: texts.str.fullmatch(_WITH_MARK[each], na=False) for each in ".,"}
    sure = ~texts.str.contains(",", na=False) if mark is None else mark == "."
    as_point = fits["."] & (~fits[","] | sure)
    as_comma = fits[","] & (~fits["."] | (mark == ","))
    bare = texts.str.replace(f"[{_SPACES}]", "", regex=True).str.replace("−", "-")
    texts = texts.mask(as_point, bare.str.replace(",", ""))
    return texts.mask(as_comma, bare.str.replace(".", "").str.replace(",", "."))


def is_missing(texts: pd.Series) -> pd.Series:
    return texts.isna() | texts.str.casefold().isin(_MISSING)


def _texts(series: pd.Series) -> pd.Series:
    texts = series.astype("string").str.translate(_FULL_WIDTH).str.strip()
    return plain_numerals(texts.mask(is_missing(texts)))


def _floats(series: pd.Series) -> pd.Series:
    values = pd.to_numeric(series, errors="coerce").astype(float)
    return values.where(values.abs() < HUGE)


def _refuse_unread(series: pd.Series, unread: pd.Series, path: str, wanted: str) -> None:
    if not unread.any():
        return
    row, text = series.index[unread.to_numpy(bool)][0], str(series[unread.to_numpy(bool)].iloc[0])
    fix = "Correct it or leave the cell empty."
    if re.fullmatch(_WITH_MARK[","], text):
        fix = "Its comma could mark decimals or thousands; save the column without thousands separators."
    raise InputError(
        f"{path}: column '{series.name}', row {row}, holds '{text[:60]}', which is not {wanted} "
        f"({unread.sum()} such in all). {fix}"
    )


def numbers(series: pd.Series, path: str) -> pd.Series:
    """A column as floats, with NaN for empty cells. Any other text is an error that names its row."""
    if pd.api.types.is_numeric_dtype(series):
        return _floats(series)
    texts = _texts(series)
    values = pd.to_numeric(texts, errors="coerce")
    _refuse_unread(series, texts.notna() & values.isna(), path, "a number")
    return _floats(values)


def assays(series: pd.Series, path: str) -> tuple[pd.Series, pd.Series]:
    """Values, and whether each is below detection.

    A flagged value is the detection limit (0.5 for `<0.5` or `-0.5`), or NaN where none is given (`bdl`).
    An unflagged NaN was not assayed. A value over the range (`>10000`) is that bound.
    """
    texts = _texts(series)
    words = texts.str.casefold().str.replace(" ", "")
    unstated = words.isin(_BELOW_DETECTION)
    values = pd.to_numeric(texts.str.replace(r"^[<>≤≥]=?\s*", "", regex=True), errors="coerce").astype(float)
    _refuse_unread(
        series, texts.notna() & values.isna() & ~unstated & ~words.isin(_NOT_ASSAYED), path, "an assay"
    )
    values = _floats(values.mask(values.isin(_FILLS)))
    below = unstated | texts.str.match("[<≤]", na=False) | (values < 0)
    return values.abs(), below.astype(bool)


def _degrees(text: str) -> float:
    text = re.sub(r"(m\s*[\d.,]+)s|(M\s*[\d.,]+)S", r'\1\2"', text)  # in 20d30m15s the s is not south
    if not (parts := _ANGLE.fullmatch(text.upper().replace("D", "d").replace("M", "m"))):
        return np.nan
    before, sign, *sizes, after = parts.groups()
    degrees, minutes, seconds = (float((size or "0").replace(",", ".")) for size in sizes)
    if degrees > 360 or (degrees % 1 and minutes) or minutes >= 60 or seconds > 60 or (before and after):
        return np.nan
    negative = sign in ("-", "−") or before + after in ("S", "W", "O")
    return (-1 if negative else 1) * (degrees + minutes / 60 + seconds / 3600)


def coordinates(series: pd.Series, path: str) -> pd.Series:
    """A column of coordinates as floats. Degrees, minutes and seconds become decimal degrees."""
    if pd.api.types.is_numeric_dtype(series):
        return _floats(series)
    texts = _texts(series)
    values = _floats(texts)
    angles = (texts.notna() & values.isna() & ~texts.str.fullmatch(_WITH_MARK[","], na=False)).to_numpy(bool)
    values[angles] = np.array([_degrees(text) for text in texts[angles]], float)
    _refuse_unread(series, texts.notna() & values.isna(), path, "a coordinate")
    return values
