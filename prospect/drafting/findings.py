"""What one input seems to be."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyproj import CRS

from prospect.gis.crs import Bounds

GUESS, NEEDED = "GUESS: ", "NEEDED: "
NO_CRS = 'LOCAL_CS["not given",UNIT["metre",1]]'  # lets a file without a CRS be looked at
ANSWER_WORDS = r"train|label|\b(pits?|dumps?|workings|targets?|resources?|reserves?|ore)\b|truth"
GIVES_ANSWER = "By its name it may show where the deposits are. As evidence it would flatter the map."
AREA_WORDS = "area|aoi|boundar|tenement|licen[cs]e|lease|concession|permit|window|mask|extent|outline"


@dataclass
class Finding:
    role: str  # a kind of layer, or "deposits", "area" or "unused"
    files: list[Path]
    remarks: list[str] = field(default_factory=list)
    keys: dict[str, Any] = field(default_factory=dict)
    offers: dict[str, Any] = field(default_factory=dict)  # keys that are written as comments
    crs: CRS | None = None
    bounds: Bounds = (0, 0, 0, 0)
    cell: float | None = None  # metres, for rasters
    merit: tuple[int, ...] = ()  # the highest is chosen where only one can be
    is_map: bool = False  # polygons that cover their ground from wall to wall

    @property
    def name(self) -> str:
        return self.keys.get("layer", self.files[0].stem)


def mentions(name: str, words: str) -> bool:
    return bool(re.search(words, re.sub(r"[\W_]+", " ", name), re.IGNORECASE))
