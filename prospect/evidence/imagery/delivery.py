"""A folder, tar or zip as a provider delivers it. Archives are read in place."""

import re
import tarfile
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from prospect.errors import InputError
from prospect.gis.paths import suffix

ARCHIVES = {".tar": "/vsitar/", ".zip": "/vsizip/"}
_LARGEST_METADATA = 2**22


@dataclass(frozen=True)
class Delivery:
    path: str

    @cached_property
    def _prefix(self) -> str:
        return "" if Path(self.path).is_dir() else ARCHIVES[suffix(self.path)]

    @cached_property
    def names(self) -> list[str]:
        """Every file within, relative to it."""
        if not self._prefix:
            files = (file for file in Path(self.path).rglob("*") if file.is_file())
            found = [file.relative_to(self.path).as_posix() for file in files]
        else:
            try:
                with self._archive() as archive:
                    found = archive.namelist() if isinstance(archive, zipfile.ZipFile) else archive.getnames()
            except (OSError, tarfile.TarError, zipfile.BadZipFile) as error:
                raise InputError(f"{self.path} cannot be unpacked ({error}). Download it again.") from None
        return sorted(name for name in found if not PurePosixPath(name).name.startswith("."))

    def _archive(self) -> zipfile.ZipFile | tarfile.TarFile:
        return zipfile.ZipFile(self.path) if suffix(self.path) == ".zip" else tarfile.TarFile(self.path)

    def find(self, pattern: str) -> list[str]:
        return [name for name in self.names if re.fullmatch(pattern, name, re.IGNORECASE)]

    def address(self, name: str) -> str:
        """The name under which GDAL opens a member."""
        return (
            f"{self._prefix}{self.path}/{name.removeprefix('./')}"
            if self._prefix
            else str(Path(self.path, name))
        )

    def on_disk(self, names: list[str]) -> tuple[str, ...]:
        return (self.path,) if self._prefix else tuple(map(self.address, names))

    def metadata(self, name: str) -> bytes:
        if not self._prefix:
            with Path(self.path, name).open("rb") as file:
                return file.read(_LARGEST_METADATA)
        with self._archive() as archive:
            member = archive.open(name) if isinstance(archive, zipfile.ZipFile) else archive.extractfile(name)
            return member.read(_LARGEST_METADATA) if member else b""


def folder_of(name: str) -> str:
    """A pattern for the folder of a member, with its closing slash."""
    return re.escape(name[: name.rfind("/") + 1])
