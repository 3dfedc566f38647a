"""The commands that take an outfit's GLB: `tryon`, `animate`, `export` and `render`."""

import io
import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from sartor.categories import Category
from sartor.client import Client
from sartor.errors import BadInputError
from sartor.rpc.messages import MAX_INT32, category_from_message, category_named
from sartor.rpc.service import ORCHESTRATOR
from sartor.v1.types_pb2 import Fit, HeightSource
from sartor_cli import terminal
from sartor_cli.batch import Done, run_batch
from sartor_cli.outputs import Target, check_targets, plan_targets, write_whole
from sartor_cli.terminal import JsonOption, ServerOption
from sartor_cli.waiting import run_job

Result = TypeVar("Result")
OutfitArgument = Annotated[Path, typer.Argument(metavar="OUTFIT", readable=False, help="A GLB that Sartor made.")]
OutputOption = Annotated[str, typer.Option("-o", "--output", metavar="OUT", help="The file to write.")]


def tryon(
    person: Annotated[Path, typer.Argument(metavar="PERSON", readable=False, help="The outfit of whom to dress.")],
    wear: Annotated[
        list[str], typer.Option(metavar="OTHER.glb[:CATEGORY]", help="A garment, or all of an outfit's. Repeatable.")
    ],
    output: OutputOption,
    tuck: Annotated[bool, typer.Option("--tuck", help="Tuck the top into the pants or skirt.")] = False,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    wanted = [_garments(text) for text in wear]
    files = list(dict.fromkeys(path for path, _ in wanted))

    def work(client: Client, name: str, target: Target) -> Done:
        with ExitStack() as stack:
            names = {
                path: stack.enter_context(client.temporary(_naming(path, client.upload_outfit))).name for path in files
            }
            result = client.try_on(name, [(names[path], categories) for path, categories in wanted], tuck=tuck)
            target.save(client, stack.enter_context(client.temporary(result.outfit)))
        return Done(f"{terminal.describe(result.outfit)}\n{_describe_fit(result.fit)}", terminal.as_dict(result))

    _run(person, plan_targets([person.stem], output, inputs=[person, *files]), work, server, as_json)


def animate(
    outfit: OutfitArgument,
    motion: Annotated[Path, typer.Argument(metavar="MOTION", readable=False, help="A BVH clip, or one pose.")],
    output: OutputOption,
    frame: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=MAX_INT32, help="Stand still in this frame, from 0.")
    ] = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    def work(client: Client, name: str, target: Target) -> Done:
        submit = partial(_naming, motion, partial(client.animate, name, frame=frame))
        return run_job(client, submit, target, terminal.printable(motion.name), keep_outfit=bool(server))

    _run(outfit, plan_targets([outfit.stem], output, inputs=[outfit, motion]), work, server, as_json)


def export(
    outfit: OutfitArgument,
    category: Annotated[str, typer.Argument(metavar="CATEGORY", help="The layer to write, such as `top`.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="NAME.glb, or NAME.obj.")],
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    garment, obj = category_named(category), _suffix(output, ".glb", ".obj") == ".obj"
    check_targets([output, *(output.with_suffix(x) for x in (".mtl", ".jpg") if obj)], [outfit])

    def work(client: Client, name: str, target: Target) -> Done:
        data = client.export(name, garment, obj=obj)
        write_whole(_unpacked(data, garment, output) if obj else {output: data})
        return Done(garment.label, {})

    _run(outfit, [Target(output)], work, server, as_json)


def render(
    outfit: OutfitArgument,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="NAME.png, or NAME.webp for a turntable.")
    ],
    yaw: Annotated[float, typer.Option(metavar="DEGREES", help="Round from the front.")] = 0,
    pixels: Annotated[int, typer.Option(metavar="N", min=1, max=MAX_INT32, help="The picture's height.")] = 768,
    frames: Annotated[int, typer.Option(metavar="N", min=2, max=MAX_INT32, help="Of a turntable.")] = 36,
    rest: Annotated[bool, typer.Option("--rest", help="Draw the rest pose.")] = False,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    turntable = frames if _suffix(output, ".png", ".webp") == ".webp" else 0
    check_targets([output], [outfit])

    def work(client: Client, name: str, target: Target) -> Done:
        write_whole({output: client.render(name, yaw=yaw, height_px=pixels, turntable=turntable, rest=rest)})
        return Done(f"{turntable} views" if turntable else "one view", {})

    _run(outfit, [Target(output)], work, server, as_json)


def _run(
    outfit: Path,
    targets: Sequence[Target],
    work: Callable[[Client, str, Target], Done],
    server: str | None,
    as_json: bool,
) -> None:
    """`work` is given the name that the outfit has on the server meanwhile."""

    def with_upload(client: Client, path: Path, target: Target, label: str) -> Done:
        with client.temporary(client.upload_outfit(path)) as uploaded:
            return work(client, uploaded.name, target)

    run_batch([outfit], targets, with_upload, server, as_json, (ORCHESTRATOR, "fitting"))


def _naming(path: Path, use: Callable[[Path], Result]) -> Result:
    """Says which file is at fault, where a command has several."""
    try:
        return use(path)
    except BadInputError as error:
        raise BadInputError(error.reason, f"{path}: {error}") from None


def _garments(text: str) -> tuple[Path, list[Category]]:
    file, _, label = text.rpartition(":")
    if not file or Path(text).exists() or not label.isalpha():  # a name can hold a colon
        return Path(text), []
    return Path(file), [category_named(label)]


def _suffix(output: Path, *allowed: str) -> str:
    if output.suffix.lower() not in allowed:
        raise BadInputError("BAD_OUTPUT", f"{output} must end in {' or '.join(allowed)}.")
    return output.suffix.lower()


def _unpacked(bundle: bytes, garment: Category, obj: Path) -> dict[Path, bytes]:
    """The files of an OBJ, renamed as the user named it."""
    files = {}
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        for member in archive.namelist():
            data, suffix = archive.read(member), Path(member).suffix
            for named in (".mtl", ".jpg") if suffix != ".jpg" else ():
                data = data.replace(f"{garment.label}{named}".encode(), os.fsencode(obj.with_suffix(named).name), 1)
            files[obj if suffix == ".obj" else obj.with_suffix(suffix)] = data
    return files


def _describe_fit(fit: Fit) -> str:
    source = HeightSource.Name(fit.height_source).removeprefix("HEIGHT_SOURCE_").lower()
    places = ("chest", "waist", "hip", "inseam")
    girths = ", ".join(f"{x} {100 * getattr(fit, f'{x}_m'):.0f}" for x in places)
    lines = [f"  body, in cm: height {100 * fit.height_m:.0f} ({source}), {girths}"]
    for garment in fit.garments:
        given = {field.name: value for field, value in garment.ListFields()}
        eases = "".join(f", {x} {100 * given[f'{x}_ease_m']:+.0f}" for x in places if f"{x}_ease_m" in given)
        lines.append(f"  {category_from_message(garment.category).label}: length {100 * garment.length_m:.0f}{eases}")
    return "\n".join(lines)
