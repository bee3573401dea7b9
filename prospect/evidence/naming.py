"""Names for features and units, from whatever the user's files hold."""

import re
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from prospect.errors import InputError
from prospect.notes import note

if TYPE_CHECKING:
    from pandas import Series

# Four letters in a row. Latin-1's do not count, as they may be the bytes of Chinese names.
_WORD = re.compile(r"[^\W\d_\x80-\xff]{4}")
_NO_SYMBOLS = re.compile(r"\bMa?c[A-Z]|(?<= )[A-Z]{3,}\b")  # the capitals in McRae Shale and Brockman BIF


def feature_names(labels: Iterable[str]) -> list[str]:
    """Distinct names that are safe inside a file name."""
    names: list[str] = []
    for label in labels:
        stem = re.sub(r"\W+", "_", label.casefold()).strip("_")[:40] or "unnamed"
        name, repeat = stem, 1
        while name in names:
            repeat += 1
            name = f"{stem}_{repeat}"
        names.append(name)
    return names


def unit_name(value: object) -> str:
    """One name for a code whether it was saved as 7, 7.0 or "7 "."""
    if isinstance(value, Real) and float(value).is_integer():
        return str(int(float(value)))
    return str(value).strip()


def unit_key(name: str) -> str:
    """The same for Granite and GRANITE. Case has meaning in map symbols, so Kg and KG stay apart."""
    name = re.sub(r"[ \t\r\n]+", " ", name)
    in_words = name.isupper() or not re.search(r"[A-Za-z][A-Z]", _NO_SYMBOLS.sub("", name))
    return name.casefold() if in_words and _WORD.search(name) else name


def unit_names(column: "Series", path: str) -> np.ndarray:
    """Each row's unit, in one spelling whatever the order of the rows; "" where there is none."""
    codes, values = column.factorize()
    names, chosen = [unit_name(value) for value in values], dict[str, str]()
    for name in sorted(names, key=lambda name: (name.isupper(), len(name), name)):
        if (first := chosen.setdefault(unit_key(name), name)) != name:
            note(f"{path}: '{name}' and '{first}' in '{column.name}' are taken as one.")
    return np.array([*(chosen[unit_key(name)] for name in names), ""], object)[codes]


def in_natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """Sorted with numbers by size, so that codes saved as text or as numbers line up alike."""
    return tuple(
        sorted(set(names), key=lambda name: (not name.isdecimal(), name.zfill(20) * name.isdecimal(), name))
    )


def require_distinct(names: list[str], recipe: object) -> None:
    """Layer `a` with feature `b_c`, and layer `a_b` with feature `c`, would overwrite each other."""
    counts = Counter(name.casefold() for name in names)
    for name in names:
        if counts[name.casefold()] > 1:
            raise InputError(
                f"{recipe}: two layers both give a feature called '{name}'. Rename one of the layers."
            )
