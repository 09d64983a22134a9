"""The `tfcourse` command."""

import io
import json
import sys
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tfcourse.analysis.parameters import count_parameters
from tfcourse.checker.key import exercise_names, load_key
from tfcourse.checker.result import Result
from tfcourse.checkpoints.configs import load_config
from tfcourse.model.presets import PRESETS, preset
from tfcourse.utils.errors import UserError
from tfcourse.utils.grammar import counted

REPORT_FORMAT = 1
app = typer.Typer(
    help="A course on the transformer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Device = Annotated[str, typer.Option(help="cpu, cuda, mps, or auto for the best that there is.")]


@app.command()
def start(folder: Annotated[Path, typer.Argument(help="Where to put the notebooks.")]) -> None:
    """Copy the chapters into a folder. A file that is already there is never replaced."""
    from tfcourse.authoring.chapters import copy_chapters

    copied, kept = copy_chapters(folder)
    print(f"Copied {counted(len(copied), 'file')} to {folder}.")
    if kept:
        print(f"Left as they were: {', '.join(kept)}.")
    print(f'Begin with: jupyter lab "{folder / "welcome.ipynb"}"')


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="A notebook or .py file.")],
    as_json: AsJson = False,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds allowed per answer.")] = 10,
) -> None:
    """Check the answers in a saved file. Exits with 1 if an attempted answer is wrong."""
    from tfcourse.checker.file_check import check_file

    results = check_file(file, timeout)
    if as_json:
        fields = ("exercise", "status", "passed", "mistake", "message")
        rows = [{name: getattr(result, name) for name in fields} for result in results]
        print(json.dumps({"format": REPORT_FORMAT, "results": rows}, indent=2))
    else:
        _print_progress(results)
    raise typer.Exit(int(any(result.status == "wrong" for result in results)))


def _print_progress(results: list[Result]) -> None:
    colours = {"passed": "green", "wrong": "red", "not attempted": "dim"}
    table = Table("exercise", "chapter", "result", "mistake", box=None, pad_edge=False)
    for result in results:
        status = result.status.replace("attempted", "attempted yet")
        table.add_row(
            result.exercise,
            load_key(result.exercise).chapter,
            Text(status, colours[result.status]),
            result.mistake or "",
        )
    for result in results:
        if result.status == "wrong":
            print(f"{result}\n")
    Console().print(table)
    passed = sum(result.passed for result in results)
    print(f"\n{passed} of {len(results)} passed. The course has {len(exercise_names())} exercises.")


@app.command()
def params(
    model: Annotated[
        str,
        typer.Argument(
            help=f"A folder, a name on the hub, or one of: {', '.join(sorted(PRESETS))}."
        ),
    ],
    untied: Annotated[bool, typer.Option("--untied", help="Untie the output layer.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a model's parameter count, item by item. Only its config is downloaded."""
    like_a_preset = (
        get_close_matches(model.lower(), PRESETS, cutoff=0.85) and not Path(model).is_dir()
    )
    config = preset(model) if like_a_preset else load_config(model, counting=True)
    ledger = count_parameters(replace(config, tie_output=False) if untied else config)
    counts = {"items": ledger.items, "total": ledger.total, "rule": ledger.rule}
    print(json.dumps({"format": REPORT_FORMAT, **counts}, indent=2) if as_json else ledger)


@app.command()
def generate(
    model: Annotated[str, typer.Argument(help="A folder, or a name on the hub.")],
    prompt: Annotated[str, typer.Argument(help="The text to continue, or to translate.")],
    max_new_tokens: Annotated[
        int | None, typer.Option("--max-new-tokens", "-n", help="[default: 100, if there is room]")
    ] = None,
    temperature: Annotated[
        float | None,
        typer.Option(help="0 takes the likeliest token. [default: 0, or 1 with a cut or a seed]"),
    ] = None,
    top_k: Annotated[int | None, typer.Option(help="Draw from this many tokens.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Draw from this much probability.")] = None,
    seed: Annotated[int | None, typer.Option(help="Makes the draws repeat.")] = None,
    device: Device = "cpu",
) -> None:
    """Write text with a trained model, and print it as it comes."""
    from tfcourse.inference.completion import write

    if temperature is None:
        temperature = float(any(option is not None for option in (top_k, top_p, seed)))
    options = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
    for piece in write(model, prompt, max_new_tokens, device, **options):
        print(piece, end="", flush=True)
    print()


def _choice(text: str, default: float) -> Any:
    # None when not given, so that a resumed run can keep its own.
    return typer.Option(help=f"{text} [default: {default}]")


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="The folder to save the model in.")],
    text: Annotated[
        Path | None, typer.Argument(help="Plain text, up to 200 MB. [default: Python's manual]")
    ] = None,
    width: Annotated[int | None, _choice("The length of each token's vector.", 64)] = None,
    layers: Annotated[int | None, _choice("How many blocks.", 1)] = None,
    heads: Annotated[int | None, _choice("Attention heads in each block.", 4)] = None,
    context: Annotated[int | None, _choice("Characters in a training window.", 64)] = None,
    batch: Annotated[int | None, _choice("Windows in each step.", 16)] = None,
    steps: Annotated[int | None, _choice("How many updates.", 340)] = None,
    rate: Annotated[float | None, _choice("The learning rate.", 0.01)] = None,
    seed: Annotated[int | None, _choice("Decides the weights and the batches.", 0)] = None,
    device: Device = "cpu",
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the last save.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a saved model.")] = False,
    save_every: Annotated[float, typer.Option(min=0, help="Seconds between saves.")] = 10,
) -> None:
    """Train a small decoder on a text, a character at a time. Ctrl-C saves and stops."""
    from tfcourse.training import command

    sizes = {"width": width, "layers": layers, "heads": heads, "context": context, "batch": batch}
    given = {**sizes, "steps": steps, "rate": rate, "seed": seed}
    choices = {name: value for name, value in given.items() if value is not None}
    finished = command.train(
        text, out, choices, device=device, resume=resume, overwrite=overwrite, save_every=save_every
    )
    raise typer.Exit(0 if finished else 130)


@app.command()
def download(
    models: Annotated[
        list[str] | None, typer.Argument(help="Names on the hub. [default: the chapters' models]")
    ] = None,
) -> None:
    """Download models now, so that they load later with no network."""
    from tfcourse.checkpoints import downloading, hub

    for name in models or hub.PINNED:
        print(f"{name}: {downloading.download(name) / 1e6:,.0f} MB of weights, ready.")


Exercises = Annotated[
    list[Path] | None,
    typer.Option(
        "--exercises",
        help="A folder of exercise files. Repeat it for several. [default: the checkout's]",
    ),
]
Book = Annotated[str | None, typer.Option(help="The address of the course's website, for links.")]


@app.command()
def release(
    folder: Annotated[Path, typer.Argument(help="A new folder for the class's repository.")],
    assignment: Annotated[
        str | None, typer.Option(help="week1, week2, week3, or an assignment.json.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Chapters or exercises, with commas between.")
    ] = None,
    exercises: Exercises = None,
    title: Annotated[str | None, typer.Option(help="The assignment's name.")] = None,
    repository: Annotated[str | None, typer.Option(help="Where on GitHub it will be.")] = None,
    branch: Annotated[str, typer.Option(help="The branch that it will be on.")] = "main",
    hub: Annotated[str | None, typer.Option(help="A JupyterHub that has nbgitpuller.")] = None,
    book: Book = None,
    gradescope: Annotated[
        bool, typer.Option("--gradescope", help="Also write an autograder.")
    ] = False,
) -> None:
    """Write worksheets for a class, with no solutions. By default, it takes every exercise."""
    from tfcourse.classroom.release.command import release

    release(
        folder,
        assignment=assignment,
        only=only or (),
        folders=exercises or (),
        title=title,
        repository=repository,
        branch=branch,
        hub=hub,
        book=book,
        gradescope=gradescope,
    )


@app.command()
def grade(
    submissions: Annotated[
        Path, typer.Argument(help="A folder or zip, as Canvas or Moodle gives it.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for marks, feedback and the report.")],
    assignment: Annotated[
        str | None, typer.Option(help="The released folder. [default: every exercise]")
    ] = None,
    exercises: Exercises = None,
    gradebook: Annotated[
        Path | None, typer.Option(help="The platform's export, to fill in.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="The gradebook's column for the marks.")
    ] = None,
    book: Book = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="For the fresh inputs. [default: drawn once, and kept]"),
    ] = None,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds allowed per answer.")] = 10,
    memory: Annotated[int, typer.Option(min=200, help="Megabytes allowed per answer.")] = 1024,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Students at once. [default: one for each core]")
    ] = None,
) -> None:
    """Grade a class. Run it again to resume or regrade: your edits to grades.csv are kept."""
    from tfcourse.checker.isolation.supervisor import Limits
    from tfcourse.classroom.grade.command import grade

    grade(
        submissions,
        out,
        assignment=assignment,
        folders=exercises or (),
        gradebook=gradebook,
        column=column,
        book=book,
        seed=seed,
        limits=Limits(timeout, memory),
        jobs=jobs,
    )


def main() -> None:
    """Run the command. Bad input gets one sentence and exit status 2, and a bug its traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Windows' default is not UTF-8
    try:
        app()
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except ModuleNotFoundError as error:  # a class's checker installs only what checking needs
        if (error.name or "tfcourse").partition(".")[0] == "tfcourse":
            raise
        advice = 'In a class\'s folder, run: python -m pip install "./checker[chapters]"'
        print(f"This needs {error.name}, which is not installed. {advice}", file=sys.stderr)
        sys.exit(2)
