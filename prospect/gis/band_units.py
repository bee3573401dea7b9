"""The units that rasters declare, which are free text."""

import re

_SPELLINGS = {
    "": r"none|unknown|unspecified|undefined|n/a",
    "m": r"met(re|er)s?|masl",
    "ft": r"(us|intl|international)?(survey)?(ft|foot|feet)(us)?",
    "km": r"kilomet(re|er)s?",
    "%": r"(wt)?(%|pct|percent)",
    "ppm": r"g/t|mg/kg",
    "ppb": r"mg/t|[uμ]g/kg",
    "mgal": r"mgals|milligals?",
    "gu": r"[uμ]m/?s(ec)?2",
    "nt": r"nanoteslas?|gammas?",
    "°": r"deg(rees?)?",
}
_DATUM = re.compile(r"\(.*\)|\b(ahd|a?msl|asl|navd\s?88|egm\s?\d+)\b")  # m AHD, nT (IGRF removed)


def _usual_name(unit: str) -> str:
    bare = re.sub(r"[\s_.^-]", "", _DATUM.sub("", unit.casefold())).replace("²", "2")
    return next((name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, bare)), bare)


def measures_differ(*units: str) -> bool:
    """Whether those that are declared are not all spellings of one."""
    return len(set(map(_usual_name, units)) - {""}) > 1
