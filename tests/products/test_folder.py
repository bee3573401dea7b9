import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from prospect.errors import InputError
from prospect.products.folder import output_folder
from prospect.products.publishing import JOURNAL

OLD = dict.fromkeys(
    ["map.tif", "map.qml", "gone.tif", "t.gpkg", "report.html", "sub/a.tif", "old/b.tif"], "old"
)
NEW = dict.fromkeys(
    ["map.tif", "map.qml", "added.tif", "t.gpkg", "report.html", "sub/a.tif", "new/c.tif"], "new!"
)
THEIRS = {"notes.txt": "mine", "sub/sketch.shp": "mine"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(out, files, **keys):
    with output_folder(out, **keys) as folder:
        write(folder.draft, files)
    return folder


def fail(out):
    with pytest.raises(KeyError), output_folder(out) as folder:
        write(folder.draft, NEW)
        raise KeyError


def seen(out):
    files = {each.relative_to(out).as_posix(): each for each in out.rglob("*") if each.is_file()}
    return {name: file.read_text() for name, file in files.items() if not name.startswith(".prospect")}


@pytest.fixture
def out(tmp_path):
    run(tmp_path / "out", OLD)
    write(tmp_path / "out", THEIRS)
    return tmp_path / "out"


def test_a_rerun_replaces_our_files_and_leaves_the_rest(out):
    assert run(out, NEW).notes == []
    assert seen(out) == NEW | THEIRS
    assert not (out / "old").exists()


def test_a_failed_run_changes_nothing(out):
    fail(out)
    assert seen(out) == OLD | THEIRS


def test_a_folder_made_in_vain_is_removed_unless_it_holds_work(tmp_path):
    fail(tmp_path / "a" / "b")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(KeyError), output_folder(tmp_path / "a") as folder:
        write(folder.work, {"tile": "costly"})
        write(folder.scratch, {"junk": ""})
        raise KeyError
    with output_folder(tmp_path / "a") as folder:
        assert (folder.work / "tile").read_text() == "costly"
        assert list(folder.scratch.iterdir()) == list(folder.draft.iterdir()) == []


def test_evidence_and_maps_share_a_folder(out):
    run(out, {"evidence/a.tif": "1", "evidence/b.gpkg": "1"}, job="evidence")
    run(out, NEW | {"evidence/b.gpkg": "2"})
    assert seen(out) == NEW | THEIRS | {"evidence/a.tif": "1", "evidence/b.gpkg": "2"}
    run(out, {"evidence/b.gpkg": "3"}, job="evidence")
    assert seen(out) == NEW | THEIRS | {"evidence/b.gpkg": "3"}


def test_a_job_with_the_same_main_files_sets_the_other_aside_whole(out):
    run(out, {"report.html": "classes"}, job="classify")
    assert seen(out) == THEIRS | {"report.html": "classes"} | {f"kept-1/{name}": "old" for name in OLD}


def test_edited_foreign_and_sidecar_files_are_set_aside(out):
    theirs = {
        "sub/a.tif": "edited",
        "added.tif": "mine",
        "map.tif.aux.xml": "stats",
        "gone.tif.ovr": "pyramid",
    }
    write(out, theirs)
    (note,) = run(out, NEW).notes
    assert seen(out) == NEW | THEIRS | {f"kept-1/{name}": text for name, text in theirs.items()}
    assert all(name in note for name in theirs)


def test_a_copied_folder_is_still_ours(out, tmp_path):
    shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copyfile)
    run(tmp_path / "copy", NEW)
    assert seen(tmp_path / "copy") == NEW | THEIRS


def test_edits_still_in_a_geopackage_log_survive(tmp_path):
    def draft_database(out):
        with output_folder(out) as folder:
            database = sqlite3.connect(folder.draft / "t.gpkg")
            database.executescript("pragma journal_mode=wal; create table lines(name)")
            database.close()

    draft_database(tmp_path / "open")
    gis = sqlite3.connect(tmp_path / "open" / "t.gpkg")
    gis.executescript("insert into lines values ('drawn by hand')")
    out = shutil.copytree(tmp_path / "open", tmp_path / "crashed")
    gis.close()
    draft_database(out)
    for name, expected in (("t.gpkg", []), ("kept-1/t.gpkg", [("drawn by hand",)])):
        database = sqlite3.connect(out / name)
        assert database.execute("select * from lines").fetchall() == expected
        database.close()


def test_inputs_stay_where_the_recipe_expects_them(out):
    inputs = [out / "sub" / "a.tif", str(out / "sub" / ".." / "gone.tif"), "https://example.invalid/a.tif"]
    for _ in range(2):
        run(out, NEW, inputs=inputs)
        assert seen(out) == NEW | THEIRS | {"sub/a.tif": "old", "sub/a_new.tif": "new!", "gone.tif": "old"}


def test_a_new_style_or_sidecar_follows_its_own_raster_and_not_the_input(out):
    run(out, NEW | {"sub/a.qml": "new!", "sub/a.tif.aux.xml": "new!"}, inputs=[out / "sub" / "a.tif"])
    beside = {name for name in seen(out) if name.startswith("sub/a")}
    assert beside == {"sub/a.tif", "sub/a_new.tif", "sub/a_new.qml", "sub/a_new.tif.aux.xml"}


def test_an_input_named_like_a_main_output_is_refused(out):
    with pytest.raises(InputError, match=r"map\.tif is an input"):
        run(out, NEW, inputs=[out / "map.tif"])
    assert seen(out) == OLD | THEIRS


@pytest.mark.parametrize("manifest", ["{", {"../outside": {"job": "map", "size": 1, "modified": 0}}])
def test_a_bad_manifest_loses_nothing(out, manifest):
    write(out.parent, {"outside": "x"})
    write(out, {".prospect/manifest.json": manifest if manifest == "{" else json.dumps(manifest)})
    run(out, NEW)
    assert list(seen(out).values()).count("old") == len(OLD)
    assert (out.parent / "outside").exists()


def test_a_second_run_is_refused_until_the_first_is_killed(out):
    script = "import sys; from prospect.products.folder import output_folder\n"
    script += (
        "with output_folder(sys.argv[1]) as f: (f.draft / 'half.tif').touch(); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="another Prospect run"):
            run(out, NEW)
        assert (out / ".prospect/draft/half.tif").exists()
        first.kill()
    run(out, NEW)
    assert seen(out) == NEW | THEIRS


def before_each_change(patch, action):
    """Call `action` just before any file is moved, removed or flushed."""

    def watched(real):
        def call(*args, **keys):
            action(args[0])
            return real(*args, **keys)

        return call

    for name in ("rename", "replace", "unlink", "fsync"):
        patch.setattr(os, name, watched(getattr(os, name)))


def states_during(out, job, monkeypatch):
    """Copies of the folder as kill -9 would leave it at each step of the job."""
    states, busy = [], []

    def copy(_):
        if not busy:
            busy.append(True)
            states.append(shutil.copytree(out, out.with_name(f"{out.name}-{len(states)}")))
            busy.clear()

    with monkeypatch.context() as patch:
        before_each_change(patch, copy)
        job()
    return states


def test_a_kill_at_any_point_neither_mixes_nor_loses_results(out, monkeypatch):
    states = states_during(out, lambda: run(out, NEW), monkeypatch)
    assert sum((state / JOURNAL).exists() for state in states) >= 14
    assert len(states) >= 20
    for state in states:
        files = seen(state)
        assert not {"old", "new!"} <= set(files.values())
        if JOURNAL not in files or "report.html" in files:
            files.pop(JOURNAL, None)
            assert files in (OLD | THEIRS, NEW | THEIRS)
        expected = OLD | THEIRS if (state / JOURNAL).exists() else files
        fail(state)
        assert seen(state) == expected
        run(state, NEW)
        assert seen(state) == NEW | THEIRS


@pytest.fixture
def cut_short(out, monkeypatch):
    states = states_during(out, lambda: run(out, NEW), monkeypatch)
    return [state for state in states if (state / JOURNAL).exists()][-1]


def test_a_kill_during_recovery_is_recovered_too(cut_short, monkeypatch):
    for state in states_during(cut_short, lambda: fail(cut_short), monkeypatch):
        fail(state)
        assert seen(state) == OLD | THEIRS


def test_an_edit_made_after_a_kill_is_kept(cut_short):
    write(cut_short, {"t.gpkg": "edited"})
    fail(cut_short)
    assert seen(cut_short) == OLD | THEIRS | {"kept-1/t.gpkg": "edited"}


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_full_disk_or_ctrl_c_at_any_point_leaves_one_whole_result(out, monkeypatch, error, raised):
    for point in count():
        steps, state = count(), shutil.copytree(out, out.with_name(f"at-{point}"))

        def strike(_, steps=steps, point=point):
            if next(steps) == point:
                raise error

        with monkeypatch.context() as patch:
            before_each_change(patch, strike)
            try:
                run(state, NEW)
                whole = [NEW]
            except raised:
                whole = [OLD] if raised is InputError else [OLD, NEW]
        assert seen(state) in [files | THEIRS for files in whole]
        if next(steps) <= point:
            break
    assert point > 20


def test_a_file_held_open_is_named_and_nothing_changes(out, monkeypatch):
    def hold(path):
        if path == out / "t.gpkg":
            raise PermissionError(errno.EACCES, "The file is being used by another process", str(path))

    before_each_change(monkeypatch, hold)
    with pytest.raises(InputError, match=r"t\.gpkg cannot be written.*close it"):
        run(out, NEW)
    assert seen(out) == OLD | THEIRS


def test_a_read_only_folder_or_a_file_is_refused_before_any_work(out, monkeypatch):
    with pytest.raises(InputError, match="not a folder"), output_folder(out / "notes.txt"):
        pytest.fail("the run started")

    def refuse(path, **_):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(InputError, match="Read-only"), output_folder(out):
        pytest.fail("the run started")


def test_a_write_error_on_a_full_disk_names_the_disk(out, monkeypatch):
    usage = shutil.disk_usage(out)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="is full"), output_folder(out):
        raise RuntimeError("Write failed")
    with pytest.raises(InputError, match="is full"):
        run(out, NEW)
    assert seen(out) == OLD | THEIRS


@pytest.mark.skipif(os.name != "posix", reason="Windows does not make a folder read-only by its mode")
@pytest.mark.parametrize("locked", [".", ".prospect"])
def test_a_folder_that_really_is_read_only_is_refused_and_unchanged(locked):
    script = (
        "import os, sys; from tests.products.test_folder import NEW, run\n"
        "os.getuid() or os.setuid(65534)  # root may write anywhere\n"
        "run(sys.argv[1], NEW)"
    )
    with TemporaryDirectory() as name:
        run(out := Path(name), OLD)
        for each in (out, *out.rglob("*")):
            each.chmod(0o777)
        (out / locked).chmod(0o555)
        done = subprocess.run(
            [sys.executable, "-c", script, out], cwd=Path(__file__).parents[2], capture_output=True, text=True
        )
        (out / locked).chmod(0o777)
        assert "InputError" in done.stderr and "is read-only" in done.stderr and seen(out) == OLD
