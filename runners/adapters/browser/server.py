"""A loopback web server, through which libraries and tensors reach the page as plain bytes."""

from __future__ import annotations

import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

BLOBS = "/blob/"


class Server(ThreadingHTTPServer):
    """Serves the environment's npm packages, and `blobs`, which the page may also post to."""

    # A model may have hundreds of outputs, which are posted at once.
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.packages = Path(sys.prefix) / "node_modules"
        self.blobs: dict[str, bytes] = {}
        self.address = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def offer(self, name: str, content: bytes) -> str:
        """The address from which the page can fetch this content, once."""
        self.blobs[BLOBS + name] = content
        return BLOBS + name

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A page that is being replaced drops its connections, which is no news."""


class _Handler(SimpleHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    extensions_map = {  # noqa: RUF012
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
    }

    def __init__(self, request: Any, client_address: Any, server: Server) -> None:
        super().__init__(request, client_address, server, directory=str(server.packages))

    def do_GET(self) -> None:
        if self.path == "/":
            self._answer(b"<!doctype html><link rel=icon href=data:,>", "text/html")
        elif self.path in self.server.blobs:
            self._answer(self.server.blobs.pop(self.path), "application/octet-stream")
        else:
            super().do_GET()

    def do_POST(self) -> None:
        self.server.blobs[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(b"", "text/plain")

    def _answer(self, content: bytes, kind: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(content)

    def end_headers(self) -> None:
        # A repro page is opened as a file, and loads its library from here as it would from a CDN.
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests would bury what the backend printed."""
