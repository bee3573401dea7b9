"""A folder, tar or zip as a provider delivers it. Archives are read in place, never unpacked."""

import os
import re
import tarfile
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path, PurePosixPath

from prospect.errors import InputError
from prospect.gis.paths import MOST_UNPACKED, require_size, require_unpacked_size

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
LANDSAT_METADATA = r".*_MTL\.(txt|xml|json)"
SENTINEL_METADATA = r"(.*/)?MTD_MSIL(1C|2A)\.xml"
_METADATA = re.compile(f"{LANDSAT_METADATA}|{SENTINEL_METADATA}", re.I)
_LARGEST_METADATA = 2**18
_MEMBER = re.compile(r"/vsi(?:zip|tar)/\{(.+)\}/.+")

os.environ["CPL_VSIL_GZIP_WRITE_PROPERTIES"] = "NO"  # or GDAL leaves a file beside each .tar.gz


def is_archive(path: str) -> bool:
    return path.lower().endswith(ARCHIVES) and Path(path).is_file()


def on_disk(address: str) -> str:
    """The archive that holds a member, or else the file itself."""
    return member[1] if (member := _MEMBER.fullmatch(address)) else address


@lru_cache(maxsize=128)
def _members(path: str, _size: int, _changed: int) -> dict[str, bytes]:
    """Each member, with its text if it is metadata. Kept, because listing a .tar.gz inflates all of it."""
    found = {}
    if path.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as zipped:
            require_unpacked_size(path, zipped)
            for name in zipped.namelist():
                found[name] = zipped.open(name).read(_LARGEST_METADATA) if _METADATA.fullmatch(name) else b""
        return found
    with tarfile.open(path, "r:" if path.lower().endswith(".tar") else "r:gz") as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            require_size(path, member.offset_data + member.size, MOST_UNPACKED)
            text = tar.extractfile(member) if _METADATA.fullmatch(member.name) else None
            found[member.name.removeprefix("./")] = text.read(_LARGEST_METADATA) if text else b""
    return found


class Delivery:
    def __init__(self, path: str) -> None:
        self.path, self._members = path, None
        if is_archive(path):
            try:
                self._members = _members(path, Path(path).stat().st_size, Path(path).stat().st_mtime_ns)
            except (
                OSError,
                EOFError,
                RuntimeError,
                zlib.error,
                tarfile.TarError,
                zipfile.BadZipFile,
            ) as error:
                raise InputError(f"{path} cannot be unpacked ({error}). Download it again.") from None
            names = list(self._members)
        else:
            names = [file.relative_to(path).as_posix() for file in Path(path).rglob("*") if file.is_file()]
        self._names = sorted(name for name in names if not PurePosixPath(name).name.startswith("."))

    def find(self, pattern: str) -> list[str]:
        return [name for name in self._names if re.fullmatch(pattern, name, re.IGNORECASE)]

    def address(self, name: str) -> str:
        """The name under which GDAL opens a member."""
        if self._members is None:
            return str(Path(self.path, name))
        return f"/vsi{'zip' if self.path.lower().endswith('.zip') else 'tar'}/{{{self.path}}}/{name}"

    def metadata(self, name: str) -> bytes:
        if self._members is not None:
            return self._members[name]
        with Path(self.path, name).open("rb") as file:
            return file.read(_LARGEST_METADATA)


def folder_of(name: str) -> str:
    """A pattern for the folder of a member, with its closing slash."""
    return re.escape(name[: name.rfind("/") + 1])


def file_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/").partition("?")[0]).name
