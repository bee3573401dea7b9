"""Swapping a run's draft for the earlier outputs.

The swap is a list of renames: every old file goes out before any new one comes in, so the two are
never seen together. The list is saved first, and whoever finds it still there undoes it.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

from prospect.errors import InputError
from prospect.gis.paths import sha256_of

PRIVATE = ".prospect"
DRAFT, RETIRED, MANIFEST = f"{PRIVATE}/draft", f"{PRIVATE}/retired", f"{PRIVATE}/manifest.json"
JOURNAL = "prospect-unfinished.json"  # in plain sight, so that a half-made swap does not look finished
_SIDECARS = (".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".vat.dbf", ".vat.cpg", ".xml")
_DATABASE_SIDECARS = ("-wal", "-shm", "-journal")
_SUMMARIES = ("metrics.json", "report.html")  # first out and last in

Move = tuple[str, str]
Records = dict[str, dict[str, Any]]


def publish(folder: Path, job: str, inputs: Iterable[str | Path]) -> list[str]:
    """Put the draft in place of the job's earlier outputs. Returns what the user should be told."""
    protected = {_identity(form) for each in inputs for form in (Path(each), Path(each).resolve())}
    earlier = {name: record for name, record in _load(folder / MANIFEST).items() if _is_inside(name)}
    arriving, notes = _arrivals(folder, protected)
    records = {name: _record(folder / source, job) for name, source in arriving.items()}
    # Two jobs that write the same main file cannot share the folder. The other's results move aside whole.
    rivals = {earlier[name]["job"] for name in arriving if name in earlier and "/" not in name} - {job}
    replaced = [name for name, record in earlier.items() if record["job"] in {job, *rivals}]
    ours = {name: record for name, record in earlier.items() if record["job"] not in rivals}
    kept = _unused_name(folder)
    moves = _departures(folder, [*replaced, *arriving], ours, protected, kept)
    if aside := [name for name, target in moves if target.startswith(kept)]:
        notes.append(f"Moved to {folder / kept}, as edited or not this job's own: {', '.join(aside)}.")
    staying = {name: record for name, record in earlier.items() if name not in replaced}
    _save(folder / f"{MANIFEST}.new", staying | records)
    moves += [(source, name) for name, source in arriving.items()]
    moves += [(MANIFEST, f"{RETIRED}/{MANIFEST}")] if (folder / MANIFEST).exists() else []
    _swap(folder, [*moves, (f"{MANIFEST}.new", MANIFEST)], records)
    return notes


def written_files(folder: Path) -> set[Path]:
    return {folder / name for name in _load(folder / MANIFEST)}


def recover(folder: Path) -> list[str]:
    """Undo a swap that was cut short, which brings the earlier results back whole."""
    if not (folder / JOURNAL).exists():
        return []
    journal, kept, notes = _load(folder / JOURNAL), _unused_name(folder), []
    moves = [move for move in journal.get("moves", ()) if all(map(_is_inside, move))]
    for source, target in reversed(moves):
        if os.path.lexists(folder / source) or not os.path.lexists(folder / target):
            continue
        if source.startswith(DRAFT) and not _is_unchanged(folder / target, journal["files"].get(target)):
            _move(folder / target, folder / kept / target)
            (folder / source).touch()  # marks this move as undone, should recovery itself be cut short
            notes.append(f"{target} was edited after a run was cut short; it is now in {folder / kept}.")
        else:
            _move(folder / target, folder / source)
    (folder / JOURNAL).unlink()
    _prune(folder, [target for _, target in moves])
    return notes


def _swap(folder: Path, moves: list[Move], records: Records) -> None:
    advice = "Prospect was stopped while replacing these results, so some are missing. Run it again."
    _save(folder / f"{PRIVATE}/journal.new", {"read this": advice, "moves": moves, "files": records})
    (folder / f"{PRIVATE}/journal.new").replace(folder / JOURNAL)
    for source, target in moves:
        _move(folder / source, folder / target)
    (folder / JOURNAL).unlink()
    _prune(folder, [source for source, _ in moves])


def _arrivals(folder: Path, protected: set[str]) -> tuple[dict[str, str], list[str]]:
    """The name that each drafted file takes, and notes on any that had to make way for an input."""
    drafted = (each for each in (folder / DRAFT).rglob("*") if each.is_file())
    ordered = sorted(drafted, key=lambda each: (each.name in _SUMMARIES, each))
    names = [file.relative_to(folder / DRAFT).as_posix() for file in ordered]
    renamed, notes = dict[str, str](), []
    for name in (name for name in names if _is_protected(folder / name, protected)):
        if "/" not in name:  # the report and the GIS project refer to these by name
            raise InputError(
                f"{folder / name} is an input of this run and also one of its outputs. "
                "Move it out of the output folder, or choose another --out."
            )
        if name not in renamed:
            renamed |= _family_renamed(folder, name, names, protected)
            notes.append(f"{folder / name} is an input, so it stays; its new version is {renamed[name]}.")
    return {renamed.get(name, name): f"{DRAFT}/{name}" for name in names}, notes


def _family_renamed(folder: Path, name: str, names: list[str], protected: set[str]) -> dict[str, str]:
    """A style or sidecar goes with its file, or it would describe the input that stays."""
    stem = fresh = name.partition(".")[0]
    endings = [each.removeprefix(stem) for each in names if each.startswith(f"{stem}.")]
    while any(_is_protected(folder / (fresh + ending), protected) for ending in endings):
        fresh += "_new"
    return {stem + ending: fresh + ending for ending in endings}


def _departures(folder: Path, names: list[str], ours: Records, protected: set[str], kept: str) -> list[Move]:
    """Moves that clear these names and their sidecars. Only our own untouched files are thrown away."""
    moves: dict[str, Move] = {}
    inputs = [name for name in names if _is_protected(folder / name, protected)]
    spared = {name + ending for name in inputs for ending in ("", *_SIDECARS, *_DATABASE_SIDECARS)}
    for name in sorted(
        set(names) - spared, key=lambda each: (each not in _SUMMARIES, each not in ours, each)
    ):
        for member in (name + ending for ending in ("", *_SIDECARS, *_DATABASE_SIDECARS)):
            file = folder / member
            if not os.path.lexists(file) or _is_protected(file, protected):
                continue
            twin = moves.get(member.casefold())  # one file has both spellings where case is ignored
            if twin and (twin[0] == member or (folder / twin[0]).samefile(file)):
                continue
            place = RETIRED if _is_unchanged(file, ours.get(member)) else kept
            moves[member if twin else member.casefold()] = member, f"{place}/{member}"
    return list(dict.fromkeys(moves.values()))


def _identity(path: Path) -> str:
    return str(path.parent.resolve() / path.name).casefold()


def _is_protected(path: Path, protected: set[str]) -> bool:
    if not os.path.lexists(path):
        return False
    identity = _identity(path)
    return identity in protected or (
        path.is_dir() and any(p.startswith(identity + os.sep) for p in protected)
    )


def _record(file: Path, job: str) -> dict[str, Any]:
    status = file.stat()
    return {"job": job, "size": status.st_size, "modified": status.st_mtime_ns, "sha256": sha256_of(file)}


def _is_unchanged(file: Path, record: dict[str, Any] | None) -> bool:
    if record is None or not file.is_file() or (status := file.stat()).st_size != record["size"]:
        return False
    logs = (Path(f"{file}{ending}") for ending in ("-wal", "-journal"))
    if any(log.exists() and log.stat().st_size for log in logs):  # edits that a GIS has yet to write back
        return False
    return status.st_mtime_ns == record["modified"] or sha256_of(file) == record["sha256"]


def _is_inside(name: str) -> bool:
    """A folder may come from someone else, so names in its records are not trusted."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _unused_name(folder: Path) -> str:
    return next(name for number in count(1) if not os.path.lexists(folder / (name := f"kept-{number}")))


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def _prune(folder: Path, names: list[str]) -> None:
    """Remove the subfolders that moving these files left empty."""
    parents = {parent for name in names if not name.startswith(PRIVATE) for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()


def _load(file: Path) -> dict[str, Any]:
    """Without a readable record no file counts as ours, so none is thrown away."""
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def _save(file: Path, content: dict[str, Any]) -> None:
    with file.open("w", encoding="utf-8") as stream:
        json.dump(content, stream, indent=1)
        stream.flush()
        os.fsync(stream.fileno())
