"""The output folder: one run at a time, and results that change all together or not at all."""

import errno
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from prospect.errors import InputError
from prospect.products.publishing import DRAFT, PRIVATE, RETIRED, publish, recover

_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_DENIED = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY}
# After the last of these GDAL removes its half-written file, so the disk no longer looks full.
_SAID_WHEN_FULL = "no space left", "disk is full", "free disk space", "write error at scanline"
_NEARLY_FULL = 2**16  # bytes


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    notes: list[str] = field(default_factory=list)  # what publishing set aside; complete after the block
    run: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @property
    def work(self) -> Path:
        """A cache that outlives the run."""
        return self.path / PRIVATE / "work"

    @property
    def scratch(self) -> Path:
        """This run's own, so that a cluster still busy with a killed run cannot write into it."""
        return self.path / PRIVATE / "scratch" / self.run

    @property
    def draft(self) -> Path:
        """Where the run writes its outputs."""
        return self.path / DRAFT


@contextmanager
def output_folder(
    path: str | Path, inputs: Iterable[str | Path] = (), job: str = "map"
) -> Iterator[OutputFolder]:
    """Lock the folder and, if the block ends well, replace the job's earlier outputs with the draft.

    `inputs` is read when the block ends, so a list may grow during the run.
    """
    folder = OutputFolder(Path(path).absolute())
    with ExitStack() as stack:
        try:
            stack.enter_context(_locked(folder.path))
            folder.notes.extend(recover(folder.path))
            stack.callback(_tidy, folder)
            _start(folder)
        except OSError as error:
            raise _cannot_write(folder.path, error) from None
        try:
            yield folder
        except Exception as error:
            if _is_full(folder.path, error) or _is_denied(folder.path, error):
                raise _cannot_write(folder.path, error) from None
            raise
        try:
            if _is_full(folder.path, None):  # GDAL can lose a file's last blocks without raising
                raise OSError(errno.ENOSPC, "No space left on device")
            folder.notes.extend(publish(folder.path, job, inputs))
        except OSError as error:
            raise _cannot_write(folder.path, error) from None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The operating system holds the lock, so it dies with the process. Folders made in vain are removed."""
    private = path / PRIVATE
    made = [each for each in (private, *private.parents) if not each.exists()]
    private.mkdir(parents=True, exist_ok=True)
    lock = FileLock(private / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path} is in use by another Prospect run. Wait for it to end, or choose another --out."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            if made and [each.name for each in private.iterdir()] == ["lock"]:
                (private / "lock").unlink()
        lock.release()
        with suppress(OSError):
            for each in made:
                each.rmdir()


def _start(folder: OutputFolder) -> None:
    shutil.rmtree(folder.scratch.parent, ignore_errors=True)
    for each in (folder.draft, folder.path / RETIRED):
        if each.exists():
            shutil.rmtree(each)
    for each in (folder.scratch, folder.draft, folder.work):
        each.mkdir(parents=True, exist_ok=True)


def _tidy(folder: OutputFolder) -> None:
    shutil.rmtree(folder.scratch.parent, ignore_errors=True)
    with suppress(OSError):
        recover(folder.path)  # if this fails, the next run needs the two folders below to try again
        for each in (folder.draft, folder.path / RETIRED):
            shutil.rmtree(each, ignore_errors=True)
        if not any(each.is_file() for each in folder.work.rglob("*")):
            shutil.rmtree(folder.work)


def _is_full(path: Path, error: Exception | None) -> bool:
    """GDAL and SQLite report a full disk without an error number, so the disk is asked too."""
    if getattr(error, "errno", None) in _FULL:
        return True
    told = f"{error} {error and error.__cause__}".lower()
    if any(words in told for words in _SAID_WHEN_FULL):
        return True
    with suppress(OSError):
        usage = shutil.disk_usage(path)
        return usage.free < _NEARLY_FULL < usage.total  # some network drives report a size of zero
    return False


def _is_denied(path: Path, error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in _DENIED and str(error.filename).startswith(str(path))


def _cannot_write(path: Path, error: Exception) -> InputError:
    if _is_full(path, error):
        return InputError(f"The disk that holds {path} is full. Free some space, or choose another --out.")
    file, cause = getattr(error, "filename", None) or path, getattr(error, "strerror", None) or error
    return InputError(
        f"{file} cannot be written ({cause}). If it is open in a GIS or spreadsheet, close it; "
        f"if {path} is read-only or is not a folder, choose another --out."
    )
