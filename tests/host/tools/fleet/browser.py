"""Drives headless Chromium through its DevTools protocol, on two pipes."""

import json
import os
import select
import signal
import subprocess
import time

WAIT_SECONDS = 120
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--remote-debugging-pipe")


class Browser:
    def __init__(self, profile):
        # Chromium wants the pipes as descriptors 3 and 4, and as root it
        # starts only without its sandbox.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh",
             *FLAGS, f"--user-data-dir={profile}",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
            start_new_session=True)
        self._unread, self._calls, self._session = b"", 0, {}

    def close(self):
        with self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def _receive(self):
        while b"\0" not in self._unread:
            pipe = self._process.stdout
            assert select.select([pipe], [], [], WAIT_SECONDS)[0], "no answer"
            data = pipe.read(1 << 16)
            assert data, "Chromium has exited"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **parameters):
        self._calls += 1
        self._process.stdin.write(json.dumps({
            "id": self._calls, "method": method, "params": parameters,
            **self._session}).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._calls:
            pass
        return reply.get("result", {})

    def evaluate(self, expression):
        """None if it throws, or if the page is being replaced."""
        return self.call("Runtime.evaluate", expression=expression,
                         returnByValue=True).get("result", {}).get("value")

    def wait_for_page(self, title):
        deadline = time.monotonic() + WAIT_SECONDS
        while self.evaluate("document.readyState == 'complete' "
                            "&& document.title") != title:
            assert time.monotonic() < deadline, f"no page is called {title}"
            time.sleep(0.02)

    def open(self, path, title):
        target = self.call("Target.createTarget", url=path.as_uri())
        self._session = self.call("Target.attachToTarget", flatten=True,
                                  **target)
        self.wait_for_page(title)

    def click(self, selector):
        x, y = self.evaluate(f"""{{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: "center", inline: "center"}});
            const box = element.getClientRects()[0];
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        for event in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=event, x=x, y=y,
                      button="left", clickCount=1)
