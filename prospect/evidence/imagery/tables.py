"""Sensors and indices, as tables over band roles."""

from typing import NamedTuple

# Centres in micrometres, in spectral order. ASTER's band 6, the clay absorption, is its swir2.
WAVELENGTHS = {
    "blue": 0.48, "green": 0.56, "red": 0.66, "nir": 0.85, "swir1": 1.62,
    "aster5": 2.165, "swir2": 2.2, "aster7": 2.26, "aster8": 2.33, "aster9": 2.395,
}  # fmt: skip
_SIX = ("blue", "green", "red", "nir", "swir1", "swir2")
_TM = dict(zip(("1", "2", "3", "4", "5", "7"), _SIX, strict=True))

# Band number to role. Where two bands share a role, the later is preferred.
SENSORS = {
    "tm": _TM,
    "etm": _TM,
    "oli": dict(zip(("2", "3", "4", "5", "6", "7"), _SIX, strict=True)),
    "sentinel2": dict(zip(("2", "3", "4", "8", "11", "12"), _SIX, strict=True)) | {"8A": "nir"},
    "aster": {
        "1": "green", "2": "red", "3": "nir", "3N": "nir", "4": "swir1",
        "5": "aster5", "6": "swir2", "7": "aster7", "8": "aster8", "9": "aster9",
    },
}  # fmt: skip
ALIASES = {"nir08": "nir", "nearinfrared": "nir", "swir16": "swir1", "swir22": "swir2"}


class Target(NamedTuple):
    """A mineral group in Crosta's method. Green stands in for blue on a sensor that has none."""

    roles: tuple[str, ...]
    reflects: str
    absorbs: str
    grades: tuple[float, float, float]  # standard deviations for a weak, moderate and strong anomaly

    def without_blue(self) -> "Target":
        return self._replace(roles=("green", *self.roles[1:]), absorbs=self.absorbs.replace("blue", "green"))


TARGETS = {
    "iron": Target(("blue", "red", "nir", "swir1"), "red", "blue", (1.5, 2, 2.5)),
    "hydroxyl": Target(("blue", "nir", "swir1", "swir2"), "swir1", "swir2", (2, 2.5, 3)),
}
GRADES = ("background", "weak", "moderate", "strong")

RATIOS = {
    "iron_oxide": "red / blue",
    "hydroxyl": "swir1 / swir2",
    "ferrous": "swir1 / nir",
    "ferric": "red / green",
    "gossan": "swir1 / red",
    "aloh": "(aster5 + aster7) / swir2",
    "kaolin": "swir2 / aster5",
    "mgoh": "(swir2 + aster9) / (aster7 + aster8)",
}
