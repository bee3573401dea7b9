"""Arguments in; progress, results and errors out."""

import atexit
import gc
import re
from pathlib import Path
from typing import Annotated

import typer

import prospect
from prospect import console

app = typer.Typer(
    help="Mineral prospectivity maps from imagery, geology and known deposits.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts several times sooner
    pretty_exceptions_enable=False,  # its tracebacks print variables, which may hold credentials
)

Recipe = Annotated[Path, typer.Argument(metavar="RECIPE", help="A recipe.toml.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Threads. Default: one for each core.")]
Chunk = Annotated[
    int | None, typer.Option(metavar="CELLS", help="The side of a scored chunk. Default: up to 1024.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A dask.distributed scheduler.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"prospect {prospect.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    # Collecting garbage while the libraries load, and again at exit, costs a small map a fifth of its time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"),
    size: Annotated[str, typer.Option(metavar="WxH", help="The district's size in cells.")] = "1000x800",
    workers: Workers = None,
    chunk: Chunk = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a synthetic porphyry district in DIR and map it into DIR/out."""
    if not (sides := re.fullmatch(r"(\d+)[xX×](\d+)", size)):
        raise typer.BadParameter("write it as width x height, such as 1000x800", param_hint="--size")
    with console.plain_errors():
        from prospect.demo import write_district

        typer.echo(f"Making a SYNTHETIC district in {folder}. It shows the workflow, not real accuracy.")
        recipe = write_district(folder, int(sides[1]), int(sides[2]))
    run([recipe], folder / "out", False, workers, chunk, scheduler)


@app.command()
def example(
    name: Annotated[str, typer.Argument(metavar="NAME", help="cloncurry")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]")] = None,
) -> None:
    """Download a real district from its publisher, with a recipe."""
    with console.plain_errors():
        from prospect.examples import fetch_example

        recipe = fetch_example(name, folder or Path(name))
    typer.echo(f'Downloaded. Next: prospect run "{recipe}" --out "{recipe.parent / "out"}"')


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="FOLDER")]) -> None:
    """Draft FOLDER/recipe.toml from the files there."""
    with console.plain_errors():
        from prospect.drafting import draft_recipe, open_needs

        recipe = draft_recipe(folder)
        for need in open_needs(recipe):
            typer.echo(f"Needed: {need}")
    typer.echo(f'Drafted {recipe}. Read its guesses, then: prospect check "{recipe}"')


@app.command()
def check(recipe: Recipe) -> None:
    """Find every problem with the inputs, before any heavy work."""
    with console.plain_errors():
        console.show_check(prospect.check(recipe))


@app.command()
def run(
    recipes: Annotated[list[Path], typer.Argument(metavar="RECIPE...", help="Several make a batch.")],
    out: Out = Path("out"),
    map_only: Annotated[
        bool, typer.Option("--map-only", help="Only prospectivity.tif and the model.")
    ] = False,
    workers: Workers = None,
    chunk: Chunk = None,
    scheduler: Scheduler = None,
) -> None:
    """Train on known deposits, validate, and write maps, targets and a report."""
    options = {"map_only": map_only, "workers": workers, "chunk": chunk, "scheduler": scheduler}
    if len(recipes) == 1:
        console.carry_out(prospect.run, recipes[0], out, **options)
        return
    with console.plain_errors():
        from prospect.pipeline.batch import run_batch

        with console.progress_bars() as progress:
            outcomes = run_batch(recipes, out, progress=progress, **options)
        console.show_batch(outcomes)


@app.command()
def evidence(
    recipe: Recipe,
    out: Out = Path("out"),
    workers: Workers = None,
    chunk: Chunk = None,
    scheduler: Scheduler = None,
) -> None:
    """Write the evidence layers alone. Needs no deposits."""
    console.carry_out(prospect.write_evidence, recipe, out, workers=workers, chunk=chunk, scheduler=scheduler)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.prospect.")],
    recipe: Recipe,
    out: Out = Path("out"),
    workers: Workers = None,
    chunk: Chunk = None,
    scheduler: Scheduler = None,
) -> None:
    """Apply a saved model to other ground."""
    console.carry_out(prospect.predict, model, recipe, out, workers=workers, chunk=chunk, scheduler=scheduler)


@app.command()
def classify(
    recipe: Recipe,
    out: Out = Path("out"),
    workers: Workers = None,
    chunk: Chunk = None,
    scheduler: Scheduler = None,
) -> None:
    """Map classes, such as lithology, from labelled ground."""
    console.carry_out(prospect.classify, recipe, out, workers=workers, chunk=chunk, scheduler=scheduler)
