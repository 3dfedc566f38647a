"""`sartor view`."""

import sys
import threading
import webbrowser
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from sartor.errors import BadInputError
from sartor.settings import Settings
from sartor_cli import terminal


def view(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", readable=False, help="Outfits, scans or photos.")
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="On 127.0.0.1. Default: a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    server: terminal.ServerOption = None,
) -> None:
    from sartor_cli.viewer.gallery import Gallery
    from sartor_cli.viewer.server import Viewer

    stdout = sys.stdout
    with (
        redirect_stdout(sys.stderr),
        terminal.connect(server) as client,
        Gallery.open(client) as gallery,
        Viewer(gallery, Settings(), port) as viewer,
    ):
        for path in files or ():
            try:
                added = gallery.add(path, path.name)
                while "job" in added:
                    added = gallery.job(added["job"])
            except BadInputError as error:
                raise BadInputError(error.reason, f"{path}: {error}") from None
        print(f"Viewing on {viewer.url}", file=stdout, flush=True)
        if browser:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
        viewer.serve_forever()
