"""What the command line prints."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from prospect.errors import InputError, without_credentials

if TYPE_CHECKING:
    from prospect.pipeline.batch import Outcome
    from prospect.pipeline.checking import Checked
    from prospect.pipeline.result import Result
    from prospect.workers import Progress

BAD_INPUT = 2


def _say(text: str, error: bool = False) -> None:
    """A redirected Windows console cannot encode every unit name, which is no reason to fail."""
    encoding = (sys.stderr if error else sys.stdout).encoding or "utf-8"
    typer.echo(without_credentials(text).encode(encoding, "backslashreplace").decode(encoding), err=error)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        _say(f"Error: {error}", error=True)
        raise typer.Exit(BAD_INPUT) from None
    except MemoryError:
        _say("Error: out of memory. Use fewer --workers, a smaller --chunk or a coarser grid.", error=True)
        raise typer.Exit(1) from None


@contextmanager
def progress_bars() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Opening the inputs", total=None)
        yield lambda stage, done, total: display.update(
            task, description=stage, completed=done, total=total + 1e-9
        )


def carry_out(command: Callable[..., Result], *arguments: Any, **options: Any) -> None:
    with plain_errors(), progress_bars() as progress:
        result = command(*arguments, progress=progress, **options)
    metrics = result.metrics
    for note in result.notes:
        _say(f"Note: {note}")
    if deposits := metrics.get("deposits"):
        _say(f"Trained on {deposits['used']} deposits.{_dropped(deposits['dropped'])}")
    for sentence in metrics.get("validation", {}).get("verdict", []):
        _say(sentence)
    if result.targets is not None:
        _say(f"{len(result.targets)} targets. Start with {result.folder / 'report.html'}")
    else:
        _say(f"Wrote {result.folder}")


def _dropped(dropped: list[dict]) -> str:
    from prospect.model.deposits import first_rows, rows_by_reason

    return "".join(
        f"\n  {len(rows)} {reason}: row {first_rows(rows)}"
        for reason, rows in rows_by_reason(dropped).items()
    )


def _table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        _say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def show_check(checked: Checked) -> None:
    if checked.grid:
        _say(f"Grid: {checked.grid}")
    if checked.layers:
        rows = [
            (
                name,
                facts["kind"],
                str(facts.get("crs", "")),
                f"{facts['resolution']:g} m" if facts.get("resolution") else "vector",
                f"{facts['coverage']:.0%}" if "coverage" in facts else "",
            )
            for name, facts in checked.layers.items()
        ]
        _table([("Layer", "Kind", "CRS", "Resolution", "Coverage"), *rows])
    if checked.deposits is not None:
        bound = "" if checked.read_every_cell else "At most "
        _say(f"{bound}{checked.deposits} usable deposits.{_dropped(checked.dropped)}")
    for note in checked.notes:
        _say(f"Note: {note}")
    for problem in checked.problems:
        _say(f"Error: {problem}", error=True)
    if checked.problems:
        raise typer.Exit(BAD_INPUT)
    _say(f"No problems. A run needs about {checked.seconds:,.0f} s and {checked.megabytes:,.0f} MB of disk.")


def show_batch(outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        for note in outcome.notes:
            _say(f"{outcome.name}: {note}")
    rows = [
        (
            each.name,
            "FAILED" if each.error else "done",
            f"{each.auc:.2f}" if each.auc else "",
            f"{each.seconds:.1f}",
        )
        for each in outcomes
    ]
    _table([("Recipe", "Status", "AUC", "Seconds"), *rows])
    failed = [outcome for outcome in outcomes if outcome.error]
    for outcome in failed:
        _say(f"Error in {outcome.name}: {outcome.error}", error=True)
    if failed:
        raise typer.Exit(BAD_INPUT if all(isinstance(each.error, InputError) for each in failed) else 1)
