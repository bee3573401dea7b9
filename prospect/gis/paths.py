"""Where inputs are: local files, globs, URLs and GDAL's own dataset names."""

import glob
import hashlib
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from prospect.errors import InputError, suggestion

# GDAL's own default is to wait for ever on a stalled server, and to give up on a busy one.
REMOTE_SETTINGS = {
    "GDAL_HTTP_CONNECTTIMEOUT": "30",
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "1",
    "CPL_VSIL_CURL_NON_CACHED": "/vsi",  # or a notebook or worker would never see that a file has changed
}
MOST_UNPACKED = 50 * 10**9  # bytes in an archive; a Sentinel-2 product has about one billion
_SUBDATASET = re.compile(r'(?P<driver>[A-Za-z]\w+:")(?P<file>[^"]+)(?P<variable>":.+)')


def is_local(path: str) -> bool:
    """Whether the operating system, and not only GDAL, knows this name."""
    return not ("://" in path or path.startswith("/vsi") or _SUBDATASET.fullmatch(path))


def anchored(path: str, folder: Path) -> str:
    """A recipe's path made absolute. Windows separators work everywhere."""
    if parts := _SUBDATASET.fullmatch(path):
        return parts["driver"] + anchored(parts["file"], folder) + parts["variable"]
    if is_local(path):
        return str(folder / Path(path.replace("\\", "/")).expanduser())
    return path.replace(" ", "%20").replace("'", "%27") if path.startswith("http") else path


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def stamp(file: str | Path) -> tuple[int, int] | None:
    """What changes when a local file is saved again."""
    try:
        status = Path(file).stat()
    except OSError:  # remote, or gone
        return None
    return status.st_size, status.st_mtime_ns


def expand(paths: str | Sequence[str]) -> list[str]:
    """The files that a path, a glob or a list of them names, in a fixed order."""
    return [found for path in ([paths] if isinstance(paths, str) else paths) for found in _matches(path)]


def _matches(path: str) -> list[str]:
    if not is_local(path) or Path(path).exists():
        return [path]
    # Folders that exist are taken literally: "Survey [2024]" is a name, not a pattern.
    folder = next(parent for parent in Path(path).absolute().parents if parent.is_dir())
    pattern = str(Path(path).absolute().relative_to(folder))
    if found := sorted(glob.glob(_in_any_case(pattern), root_dir=folder, recursive=True)):  # noqa: PTH207
        if len(found) > 1 and not glob.has_magic(pattern):
            raise InputError(f"{path} could be {' or '.join(found)}. Write it in the same letter case.")
        return [str(folder / name) for name in found]
    names = sorted(entry.name for entry in folder.iterdir())
    hint = suggestion(Path(pattern).parts[0], names) if names else f"{folder} is empty."
    raise InputError(f"{path} does not exist. Paths in a recipe are relative to the recipe. {hint}")


def _in_any_case(pattern: str) -> str:
    """As on Windows, so that *.tif does not leave a tile named .TIF out of a mosaic."""
    return re.sub(
        r"(\[.+?\])|[a-zA-Z]", lambda found: found[1] or f"[{found[0]}{found[0].swapcase()}]", pattern
    )


def suffix(path: str) -> str:
    """The file's extension in lower case, without a URL's query."""
    return Path(path if is_local(path) else path.partition("?")[0]).suffix.lower()


def without_query(message: str, path: str) -> str:
    """GDAL quotes a URL's last part alone, where a token is not recognised as one."""
    query = "" if is_local(path) else path.partition("?")[2]
    return message.replace(query.rpartition("/")[2], "").replace(query.rpartition("/")[0], "")


def require_size(path: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{path} holds {size / 1e9:,.1f} GB or more, and the limit for its kind is {most / 1e9:g} GB. "
            "Keep only the part that covers your district."
        )


def require_unpacked_size(path: str, archive: zipfile.ZipFile, most: int = MOST_UNPACKED) -> None:
    require_size(path, sum(member.file_size for member in archive.infolist()), most)


def read_bytes(path: str, most: int) -> bytes:
    """The whole of a small file, from disk or over HTTP."""
    try:
        if path.startswith(("http://", "https://")):
            import requests

            response = requests.get(path, timeout=60, stream=True)
            response.raise_for_status()
            require_size(path, int(response.headers.get("Content-Length", 0)), most)
            return response.content
        if not is_local(path):
            raise InputError(
                f"{path}: tables are read from disk or over HTTP. Download it, or use its https URL."
            )
        require_size(path, Path(path).stat().st_size, most)
        return Path(path).read_bytes()
    except OSError as error:
        cause = error.strerror or getattr(getattr(error, "response", None), "reason", "no connection")
        raise InputError(
            f"{path} cannot be read ({cause}). Check the path, and close it in other programs."
        ) from None
