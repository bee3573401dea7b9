"""The units that rasters declare, which are free text."""

import re

_SPELLINGS = {
    "metres": r"m|met(re|er)s?",
    "feet": r"(us|intl|international)?(survey)?(ft|foot|feet)(us)?",
    "kilometres": r"km|kilomet(re|er)s?",
    "centimetres": r"cm|centimet(re|er)s?",
    "per cent": r"(wt)?(%|pct|percent)",
    "ppm": r"ppm|g/t|mg/kg",
    "ppb": r"ppb|mg/t|[uμ]g/kg",
    "mGal": r"mgals?|milligals?",
    "µm/s²": r"gu|[uμ]m/?s(ec)?2",
    "nT": r"nt|nanoteslas?|gammas?",
    "degrees": r"°|deg(rees?)?",
    "radians": r"rad(ians?)?",
}


def measure_named(unit: str) -> str | None:
    """One name for the spellings of a common unit. None for any other, which may mean anything."""
    bare = re.sub(r"[\s_.^-]", "", unit.casefold()).replace("²", "2")
    return next((name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, bare)), None)


def measures_differ(one: str, other: str) -> bool:
    """Whether two units are known to be different ones."""
    names = {measure_named(one), measure_named(other)}
    return len(names) == 2 and None not in names
