"""`plumb collect`: receives the logs that --report=tcp:// streams."""

import argparse
import asyncio
import os
import re
import resource
import signal
import socket
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from .archive import MACHINE, RUN, Archive, Log

DEFAULT_PORT = 5140
GREETING = b"# PLUMB STREAM "
GREETING_BYTES = 512
GREETING_SECONDS = 60
MAX_SENDERS = 4096
# Beside the two that each sender takes.
SPARE_FILES = 64
CHUNK_BYTES = 1 << 16
ACCEPT_RETRY_SECONDS = 1

# A machine is silent during a long test, so only probes tell that it is gone.
KEEPALIVE = ((socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
             (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 300),
             (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 30),
             (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 10))


class Refusal(Exception):
    """The sender broke the format. The text quotes none of it."""


@dataclass(frozen=True)
class Greeting:
    machine: str
    run: str
    offset: int


def parse_greeting(line: bytes) -> Greeting:
    if not line.startswith(GREETING):
        raise Refusal("it does not start with a greeting")
    words = line.removeprefix(GREETING).decode("ascii", "replace").split()
    fields = dict(word.partition("=")[::2] for word in words)
    for name, form in (("machine", MACHINE), ("run", RUN),
                       ("offset", "[0-9]{1,18}")):
        if not re.fullmatch(form, fields.get(name, "")):
            raise Refusal(f"its greeting has no valid {name}")
    return Greeting(fields["machine"], fields["run"], int(fields["offset"]))


def say(text: str, error: bool = False) -> None:
    """Logs matter more than a reader of these lines who has gone away."""
    stream = sys.stderr if error else sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def reset_on_close(link: socket.socket, reset: bool) -> None:
    link.setsockopt(
        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))


async def receive(link: socket.socket) -> bytes:
    # Data that is ready comes without a turn for the other senders.
    await asyncio.sleep(0)
    return await asyncio.get_running_loop().sock_recv(link, CHUNK_BYTES)


async def read_greeting(link: socket.socket) -> tuple[Greeting, bytes]:
    """Also gives what came after it."""
    data = b""
    try:
        async with asyncio.timeout(GREETING_SECONDS):
            while b"\n" not in data[:GREETING_BYTES]:
                if len(data) >= GREETING_BYTES or not (
                        more := await receive(link)):
                    raise Refusal("it does not start with a greeting")
                data += more
    except TimeoutError:
        raise Refusal(f"no greeting came in {GREETING_SECONDS} s") from None
    line, _, rest = data.partition(b"\n")
    return parse_greeting(line), rest


class Delivery:
    """What one connection adds to the archive."""

    def __init__(self, archive: Archive, greeting: Greeting) -> None:
        self._archive = archive
        self._key = greeting.machine, greeting.run
        self._offset = greeting.offset
        log = archive.resume(*self._key)
        if log and not log.start <= greeting.offset <= log.end:
            # The machine no longer has what would go between the two.
            archive.release(*self._key, log)
            log = None
        self.log: Log = log or archive.create(*self._key, greeting.offset)

    def add(self, data: bytes) -> None:
        if not self.log.merge(self._offset, data):
            # Another boot under the same name, or a damaged file: keep both.
            old = self.log
            self.log = self._archive.create(*self._key, old.start)
            try:
                for offset, chunk in old.chunks(self._offset):
                    self.log.merge(offset, chunk)
            finally:
                self._archive.release(*self._key, old)
            self.log.merge(self._offset, data)
        self._offset += len(data)

    def close(self) -> None:
        state = "complete" if self.log.complete else "incomplete"
        say(f"{state}: {self.log.path}")
        self._archive.release(*self._key, self.log)


async def take_log(archive: Archive, link: socket.socket) -> None:
    for option in KEEPALIVE:
        link.setsockopt(*option)
    greeting, data = await read_greeting(link)
    delivery = Delivery(archive, greeting)
    try:
        delivery.add(data)
        while data := await receive(link):
            delivery.add(data)
        await asyncio.to_thread(delivery.log.sync)
    finally:
        delivery.close()
    reset_on_close(link, False)


def sender_limit() -> int:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = 2 * MAX_SENDERS + SPARE_FILES
    if hard != resource.RLIM_INFINITY:
        files = min(files, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max((files - SPARE_FILES) // 2, 1)


async def accept_all(archive: Archive, listener: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    room = asyncio.Semaphore(sender_limit())

    async def serve(link: socket.socket, address: str) -> None:
        try:
            await take_log(archive, link)
        except (Refusal, OSError) as error:
            say(f"plumb: dropped {address}: {error}", error=True)
        finally:
            link.close()
            room.release()

    async with asyncio.TaskGroup() as senders:
        while True:
            await room.acquire()
            try:
                link, peer = await loop.sock_accept(listener)
            except OSError as error:
                say(f"plumb: cannot accept a sender: {error}", error=True)
                room.release()
                await asyncio.sleep(ACCEPT_RETRY_SECONDS)
            else:
                senders.create_task(serve(link, peer[0]))


async def collect_until_stopped(archive: Archive, listener: socket.socket
                                ) -> None:
    work = asyncio.create_task(accept_all(archive, listener))
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    say("listening on {}:{}".format(*listener.getsockname()))
    await asyncio.wait([work])
    if not work.cancelled():
        work.result()


def collect(arguments: argparse.Namespace) -> None:
    try:
        listener = socket.create_server(
            (arguments.listen, arguments.port), backlog=MAX_SENDERS)
    except OSError as error:
        raise UsageError(f"cannot listen on {arguments.listen}:"
                         f"{arguments.port}: {error.strerror}") from None
    with listener:
        listener.setblocking(False)
        # Connections inherit this. An orderly close tells a sender that all
        # is saved, so a collector that is killed must never make one.
        reset_on_close(listener, True)
        asyncio.run(collect_until_stopped(Archive(arguments.dir), listener))


def port(text: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", text) or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port")
    return int(text)


def address(text: str) -> str:
    # To a socket it means every address, and an unset variable gives it.
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def add_collect_command(add_parser: Callable[..., argparse.ArgumentParser]
                        ) -> None:
    parser = add_parser(
        "collect", help="save the logs that machines stream with --report",
        description="Saves the logs that machines stream with "
        "--report=tcp://HOST:PORT, until it is interrupted.",
        allow_abbrev=False)
    parser.add_argument(
        "--listen", type=address, metavar="ADDRESS", default="127.0.0.1",
        help="this host's IPv4 address to listen on (default: %(default)s)")
    parser.add_argument(
        "--port", type=port, default=DEFAULT_PORT,
        help="0 takes a free one (default: %(default)s)")
    parser.add_argument(
        "--dir", type=Path, default=Path("plumb-logs"),
        help="the folder for the logs (default: %(default)s)")
    parser.set_defaults(perform=collect)
