"""Files that were cut short, in the formats whose missing end GDAL reads as zeros or as no features."""

from pathlib import Path

import numpy as np

from prospect.gis.paths import is_local, suffix


def cut_short(path: str) -> str | None:
    """How a local file's own header or syntax shows that its end is missing, if it does."""
    if not (is_local(path) and Path(path).is_file()):
        return None
    size = Path(path).stat().st_size
    with Path(path).open("rb") as stream:
        start = stream.read(32)
        stream.seek(max(size - 64, 0))
        end = stream.read().rstrip()
    if suffix(path) == ".shp" and size < (stated := 2 * int.from_bytes(start[24:28])):
        return f"it has {size} of its {stated} bytes"
    if start.startswith(b"SQLite format 3") and size % max(int.from_bytes(start[16:18]), 512):
        return "it ends in the middle of a page"
    if suffix(path) in (".geojsonl", ".geojsons") and not end.endswith(b"}"):
        return "it ends in the middle of a feature"
    if start.startswith((b"CDF\x01", b"CDF\x02")) and not _maps_whole(path):
        return "it ends before its last variable"
    return None


def count_words(path: str) -> int:
    """In a text grid. GDAL can search for ever for a row that lies past the end of one."""
    count, before = 0, False
    with Path(path).open("rb") as stream:
        while block := stream.read(2**22):
            ink = np.r_[before, np.frombuffer(block, np.uint8) > ord(" ")]
            count, before = count + int(np.count_nonzero(ink[1:] > ink[:-1])), ink[-1]
    return count


def _maps_whole(path: str) -> bool:
    from scipy.io import netcdf_file

    try:
        netcdf_file(path, mmap=True).close()
    except (ValueError, IndexError):
        return False
    return True
