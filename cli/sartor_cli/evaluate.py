"""`sartor evaluate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from sartor.settings import Settings
from sartor_cli.terminal import EXIT_BAD_INPUT, JsonOption, complain, print_json

_folder = partial(typer.Argument, exists=True, file_okay=False)


def evaluate(
    results: Annotated[
        Path, _folder(metavar="RESULTS", help="A folder of NAME.glb outfits or NAME.ply layered scans.")
    ],
    data: Annotated[Path, _folder(metavar="DATA", help="A synthetic set, or a folder laid out like one.")],
    lpips: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add LPIPS, with the weights in this folder.")
    ] = None,
    por: Annotated[bool, typer.Option("--por", help="Add the POR score: 30 parsed views a garment.")] = False,
    as_json: JsonOption = False,
) -> None:
    from sartor.metrics import evaluation
    from sartor.metrics.lpips import Lpips

    segment = None
    if por:
        from sartor_perception.segmenter import Segmenter

        segment = Segmenter(Settings())
    console = Console(stderr=True)
    progress = partial(track, description="Scoring", console=console, transient=True, disable=not console.is_terminal)
    report = evaluation.evaluate(results, data, Lpips(lpips) if lpips else None, segment, progress)
    if as_json:
        print_json(report)
    else:
        Console().print(
            *(table(report[kind]) for kind, table in (("outfits", _outfits), ("scans", _scans)) if kind in report)
        )
    for name, cause in report["failed"].items():
        complain(f"{name} is not scored. {cause}")
    if report["failed"]:
        raise typer.Exit(EXIT_BAD_INPUT)


def _outfits(report: dict[str, Any]) -> Table:
    parts = report["mean"]
    title = f"{report['scored']} of {report['of']} outfits"
    table = Table("metric", *(part.replace("_", " ") for part in parts), title=title, box=box.SIMPLE)
    for metric in parts["cloth"]:
        table.add_row(metric, *(f"{scores[metric]:.3f}" if metric in scores else "" for scores in parts.values()))
    return table


def _scans(report: dict[str, Any]) -> Table:
    title = f"{report['scored']} of {report['of']} scans, in percent"
    table = Table("labelling", "layer", "mIoU", "mAcc", "allAcc", "IoU", title=title, box=box.SIMPLE)
    for name, labelling in report["labellings"].items():
        table.add_row(name, "mean", f"{100 * labelling['miou']:.1f}")
        for layer, scores in labelling["layers"].items():
            by_class = ", ".join(f"{label} {100 * iou:.1f}" for label, iou in scores["iou"].items())
            table.add_row("", layer, *(f"{100 * scores[key]:.1f}" for key in ("miou", "macc", "allacc")), by_class)
    return table
