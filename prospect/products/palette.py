"""Colours that stay distinct with any kind of colour blindness."""

import colorsys
from collections.abc import Sequence

from prospect.evidence.imagery.masks import REASONS
from prospect.evidence.imagery.tables import GRADES
from prospect.gis.cog import Colour

PRIORITY_COLOURS = (240, 240, 236), (254, 217, 142), (254, 153, 41), (204, 76, 2), (102, 37, 6)
SUPPORT_COLOURS = (240, 240, 236), (86, 180, 233), (230, 159, 0), (60, 60, 60)
# Each ramp only darkens or only lightens, so it reads in grey too. This one spends half on the top tenth.
RANK_RAMP = (
    (0.0, (234, 239, 243), "Lowest"),
    (0.5, (203, 218, 228), "Top 50%"),
    (0.8, (236, 205, 120), "Top 20%"),
    (0.9, (244, 156, 60), "Top 10%"),
    (0.95, (222, 90, 40), "Top 5%"),
    (0.98, (165, 25, 65), "Top 2%"),
    (1.0, (75, 10, 80), "Highest"),
)
DOUBT_RAMP = (247, 247, 250), (190, 190, 222), (128, 120, 186), (63, 0, 125)
VALUE_RAMP = (68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)  # viridis
INK, WHITE = (25, 30, 38), (255, 255, 255)
NEW_TARGET, KNOWN_TARGET = (0, 102, 221), INK
LINEAMENT, RING = INK, (230, 60, 20)
_OKABE_ITO = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
)


def unit_colours(count: int) -> list[Colour]:
    """Past seven no set is safe for everyone, so further ones step in lightness as well as hue."""
    further = (
        colorsys.hls_to_rgb(index * 0.618 % 1, 0.32 + 0.23 * (index % 3), 0.3 + 0.3 * (index % 2))
        for index in range(count)
    )
    return [*_OKABE_ITO, *((int(255 * r), int(255 * g), int(255 * b)) for r, g, b in further)][:count]


def class_colours(names: Sequence[str]) -> Sequence[Colour]:
    """Anomaly grades and masks leave ordinary ground pale, so that the rest stands out. Else nothing."""
    pale, (orange, sky, green, yellow, blue, red, pink) = PRIORITY_COLOURS[0], _OKABE_ITO
    masks = pale, orange, pink, red, sky, blue, INK, green, yellow
    known: dict[tuple, Sequence[Colour]] = {GRADES: (pale, *PRIORITY_COLOURS[2:]), REASONS: masks}
    return known.get(tuple(names), ())


def css(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
