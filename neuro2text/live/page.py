"""The web page's server. It listens on loopback, and answers only requests that carry its secret."""

import base64
import json
import os
import queue
import secrets
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any

import numpy as np

from neuro2text.errors import InputError
from neuro2text.live.events import Event, Notice, Sentence, Sound, Step
from neuro2text.live.pipeline import Pipeline

LOOPBACK = "127.0.0.1"
FILES = {
    "": ("index.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
RECENT_SENTENCES = 3  # kept in memory, for a page that is reloaded
BACKLOG = 500  # messages; a page that falls further behind skips ahead
HEARTBEAT_SECONDS, SEND_SECONDS = 5.0, 10.0

Message = dict[str, Any]


class Page(ThreadingTCPServer):
    """An output of `run`. A slow or closed page never holds up decoding."""

    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # on Windows it would let another program share the port

    def __init__(self, port: int, pipeline: Pipeline, pause: Callable[[bool], None]) -> None:
        """Port 0 takes any free one."""
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"port {port}: cannot listen on it ({error}); choose another, or give none") from error
        self.secret, self.pause, self.opened = secrets.token_urlsafe(24), pause, threading.Event()
        self.hosts = [f"{name}:{self.server_address[1]}" for name in (LOOPBACK, "localhost")]
        self.url = f"http://{self.hosts[0]}/{self.secret}/"
        self._about = {
            "tokens": pipeline.model.tokens,
            "step": pipeline.model.frame_seconds,
            "lookahead": pipeline.lookahead_seconds,
            "sound": pipeline.vocoder and pipeline.vocoder.definition.sample_rate,
            "simulated": pipeline.model.spec.simulated,
            "rescored": bool(pipeline.decoder and pipeline.decoder.rescorer),
            "notice": "",  # a fault that still lasts
        }
        self._paused = False
        self._recent: deque[str] = deque(maxlen=RECENT_SENTENCES)
        self._inboxes: list[queue.Queue[Message]] = []
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def show(self, event: Event, delay: float) -> None:
        with self._changed:
            if isinstance(event, Sentence) and event.text:
                self._recent.append(event.text)
            elif isinstance(event, Notice):
                self._about["notice"] = event.text if event.lasting else ""
            if self._inboxes:
                self._send(_message(event, delay))

    def set_paused(self, paused: bool) -> None:
        with self._changed:
            self._paused = paused
            self._recent.clear()
            for inbox in self._inboxes:
                self._restart(inbox)

    def close(self) -> None:
        """Lets open pages receive the last sentence first."""
        with self._changed:
            self._send({"kind": "end"})
            self._changed.wait_for(lambda: not self._inboxes, timeout=2)
        self.shutdown()
        self.server_close()

    def subscribe(self) -> "queue.Queue[Message]":
        inbox: queue.Queue[Message] = queue.Queue()
        with self._changed:
            self._inboxes.append(inbox)
            self._restart(inbox)
        self.opened.set()
        return inbox

    def unsubscribe(self, inbox: "queue.Queue[Message]") -> None:
        with self._changed:
            self._inboxes.remove(inbox)
            self._changed.notify_all()

    def _send(self, message: Message) -> None:
        for inbox in self._inboxes:
            if inbox.qsize() >= BACKLOG:
                self._restart(inbox)
                if message["kind"] == "sentence":  # it is among the recent ones
                    continue
            inbox.put(message)

    def _restart(self, inbox: "queue.Queue[Message]") -> None:
        with suppress(queue.Empty):
            while True:
                inbox.get_nowait()
        inbox.put({"kind": "state", **self._about, "paused": self._paused, "sentences": list(self._recent)})


def _message(event: Event, delay: float) -> Message:
    if isinstance(event, Step):
        return {
            "kind": "step",
            "words": event.words,
            "stable": event.stable,
            "activity": _packed(event.signal.mean(0)) if len(event.signal) else "",
            "probabilities": _packed(np.exp(event.log_probs)),
            "compute": event.seconds,
            "delay": delay,
        }
    if isinstance(event, Sentence):
        return {"kind": "sentence", "text": event.text, "delay": delay}
    if isinstance(event, Sound):
        return {"kind": "sound", "samples": _packed(event.samples)}
    return {"kind": "notice", "text": event.text, "lasting": event.lasting}


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


class _Handler(BaseHTTPRequestHandler):
    server: Page
    timeout = SEND_SECONDS
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if (name := self._admitted()) == "events":
            self._stream()
        elif name in FILES:
            file, kind = FILES[name]
            self._respond(HTTPStatus.OK, kind, (files(__package__) / "static" / file).read_bytes())
        else:
            self._respond(HTTPStatus.FORBIDDEN)

    def do_POST(self) -> None:
        if (name := self._admitted()) in ("pause", "resume"):
            self.server.pause(name == "pause")
            self._respond(HTTPStatus.NO_CONTENT)
        else:
            self._respond(HTTPStatus.FORBIDDEN)

    def handle(self) -> None:
        with suppress(OSError):  # the page was closed
            super().handle()

    def log_message(self, format: str, *arguments: Any) -> None:
        """Paths hold the secret, so none is logged."""

    def _admitted(self) -> str | None:
        """The name asked for. The Host check stops a site that has pointed its own name at loopback."""
        host, origin = self.headers.get("Host"), self.headers.get("Origin")
        secret, slash, name = self.path.removeprefix("/").partition("/")
        is_ours = host in self.server.hosts and origin in (None, f"http://{host}")
        return (
            name if is_ours and slash and secrets.compare_digest(secret.encode(), self.server.secret.encode()) else None
        )

    def _respond(self, status: HTTPStatus, kind: str = "text/plain", body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in {**HEADERS, "Content-Type": f"{kind}; charset=utf-8"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(
            b"Open the whole address that neuro2text printed.\n" if status == HTTPStatus.FORBIDDEN else body
        )

    def _stream(self) -> None:
        """Server-sent events."""
        self._respond(HTTPStatus.OK, "text/event-stream")
        inbox = self.server.subscribe()
        try:
            message: Message = {}
            while message.get("kind") != "end":
                try:
                    message = inbox.get(timeout=HEARTBEAT_SECONDS)
                except queue.Empty:
                    message = {"kind": "heartbeat"}  # writing is the only way to learn that the page has gone
                self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())
        finally:
            self.server.unsubscribe(inbox)
