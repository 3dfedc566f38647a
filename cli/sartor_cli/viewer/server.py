"""The page's HTTP server. Every path starts with a secret, so no other page or user of the machine can reach it."""

import base64
import hashlib
import json
import mimetypes
import re
import secrets
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from sartor.errors import BadInputError, NotFoundError, SartorError, UnavailableError
from sartor.settings import Settings
from sartor_cli.viewer.gallery import Gallery
from sartor_cli.viewer.library import fetch_three

PAGE = Path(__file__).parent / "page"

Answer = tuple[str, bytes]  # the media type and the content


class Viewer(ThreadingHTTPServer):
    def __init__(self, gallery: Gallery, settings: Settings, port: int) -> None:
        self.gallery, self.most_bytes, self.secret = gallery, settings.max_mesh_bytes, secrets.token_urlsafe(16)
        self.files = {f"three/{name}": path for name, path in fetch_three(settings.cache).items()}
        self.files |= {path.name: path for path in PAGE.iterdir()} | {"": PAGE / "index.html"}
        [import_map] = re.findall(rb'"importmap">(.*?)</script>', self.files[""].read_bytes(), re.DOTALL)
        digest = base64.b64encode(hashlib.sha256(import_map).digest()).decode()
        self.policy = f"default-src 'self' blob: data:; script-src 'self' 'sha256-{digest}'; frame-ancestors 'none'"
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise UnavailableError("CANNOT_LISTEN", f"Cannot listen on 127.0.0.1:{port}: {error.strerror}.") from error

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def log_message(self, format: str, *args: object) -> None:
        """The paths hold the secret."""

    def _get(self, path: str, query: dict[str, str]) -> Answer:
        gallery = self.server.gallery
        match path:
            case "items":
                return _json(gallery.listing())
            case "file":
                return "application/octet-stream", gallery.item(int(query["item"])).file
            case "job":
                return _json(gallery.job(query["name"]))
            case _ if file := self.server.files.get(path):
                return mimetypes.types_map.get(file.suffix, "text/plain"), file.read_bytes()
        raise _not_found()

    def _post(self, path: str, query: dict[str, str]) -> Answer:
        gallery, length = self.server.gallery, int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= self.server.most_bytes:
            raise BadInputError("FILE_TOO_LARGE", f"The file is over {self.server.most_bytes / 1e6:g} MB.")
        body = self.rfile.read(length)
        match path:
            case "add":
                return _json(gallery.add(body, query["title"]))
            case "animate":
                return _json(gallery.animate(int(query["item"]), body, query["title"]))
            case "tryon":
                person, other = int(query["item"]), int(query["other"])
                return _json(gallery.try_on(person, other, query.get("category", ""), query.get("tuck") == "true"))
        raise _not_found()

    def _answer(self, route: Callable[[str, dict[str, str]], Answer]) -> None:
        url, status = urlsplit(self.path), HTTPStatus.OK
        secret, _, path = url.path.removeprefix("/").partition("/")
        try:
            if not secrets.compare_digest(secret.encode(), self.server.secret.encode()):
                raise _not_found()
            kind, content = route(path, dict(parse_qsl(url.query)))
        except (SartorError, KeyError, ValueError) as error:
            ours = isinstance(error, SartorError) and not isinstance(error, BadInputError)
            status = HTTPStatus(404 if isinstance(error, NotFoundError) else 500 if ours else 400)
            kind, content = _json({"error": str(error)})
        self.send_response(status)
        headers = {
            "Content-Type": kind,
            "Content-Length": str(len(content)),
            "Content-Security-Policy": self.server.policy,
            "Cache-Control": "no-store",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def _json(value: object) -> Answer:
    return "application/json", json.dumps(value).encode()


def _not_found() -> NotFoundError:
    return NotFoundError("NOT_FOUND", "There is nothing here. Open the address that `sartor view` printed.")
