"""Servers on loopback for --report, and the way to them from a guest."""

import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from typing import Any

from .guest import WAIT_SECONDS


class Receiver(socketserver.TCPServer):
    """Serves one connection at a time, and keeps what each one brought."""

    def __init__(self, handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.received: list[Any] = []
        self.arrival = threading.Condition()

    def keep(self, item: object) -> None:
        with self.arrival:
            self.received.append(item)
            self.arrival.notify_all()

    def wait_for(self, count: int) -> list[Any]:
        with self.arrival:
            self.arrival.wait_for(
                lambda: len(self.received) >= count, WAIT_SECONDS)
            return list(self.received)

    @property
    def relay(self) -> str:
        """A command for Nic.services. It ends when the server closes."""
        return f"socat -t0.2 - TCP:127.0.0.1:{self.server_address[1]}"


class Listener(socketserver.StreamRequestHandler):
    """Reads to the end, as nc does."""

    server: Receiver
    timeout = WAIT_SECONDS

    def handle(self) -> None:
        self.server.keep(self.rfile.read())


class RestartingListener(Listener):
    """Drops its first connection in the middle of a line."""

    def handle(self) -> None:
        self.server.keep(self.rfile.read(-1 if self.server.received else 200))


class PostHandler(BaseHTTPRequestHandler):
    server: Receiver
    timeout = WAIT_SECONDS

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.keep((self.path, dict(self.headers), body))
        self.send_response(201)
        self.end_headers()


@contextmanager
def receiver(handler: type[socketserver.BaseRequestHandler]
             ) -> Iterator[Receiver]:
    with Receiver(handler) as server:
        threading.Thread(
            target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
