"""Names for features and units, from whatever the user's files hold."""

import re
from collections import Counter
from collections.abc import Iterable
from numbers import Real

from prospect.errors import InputError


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
