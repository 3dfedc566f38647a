"""`sartor layer`."""

from pathlib import Path
from typing import Annotated

import typer

from sartor.client import Client
from sartor.rpc.service import ORCHESTRATOR
from sartor_cli import terminal
from sartor_cli.batch import Done, run_batch
from sartor_cli.outputs import Target, plan_targets, write_whole


def layer(
    scans: Annotated[list[Path], typer.Argument(metavar="SCAN", readable=False, help="PLY, OBJ, GLB or XYZ files.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="A PLY file for one scan, or a folder of NAME.ply.")
    ],
    strategy: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=5, help="Add the labels of the layering paper's strategy N.")
    ] = None,
    server: terminal.ServerOption = None,
    as_json: terminal.JsonOption = False,
) -> None:

    def work(client: Client, path: Path, target: Target, label: str) -> Done:
        with (
            client.temporary(client.upload_scan(path)) as upload,
            client.temporary(client.segment(upload.name, strategy or 0)) as scan,
        ):
            write_whole({target.file: client.download_scan(scan.name)})
        layers = ", ".join(terminal.describe_layer(x.category, x.style) for x in scan.layers)
        return Done(f"{layers}; {scan.point_count:,} points", {"scan": terminal.as_dict(scan)})

    targets = plan_targets([scan.stem for scan in scans], output, suffix=".ply", inputs=scans)
    run_batch(scans, targets, work, server, as_json, (ORCHESTRATOR, "layering"))
