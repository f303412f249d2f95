"""Real servers on loopback, in this process or as the command."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx

from emotune.records.clips import Prediction
from emotune.web.site import Listener


@contextmanager
def running(make_app, token=None):
    """A client of the app that `make_app` builds from the listener's access rules."""
    listener = Listener("127.0.0.1", 0, token)
    thread = threading.Thread(target=listener.run, args=[make_app(listener.access)], daemon=True)
    thread.start()
    with httpx.Client(base_url=listener.url, timeout=60, trust_env=False) as client:
        client.get("/")
        try:
            yield client
        finally:
            listener.stop()
    thread.join()


@contextmanager
def command(*arguments, cwd, **environment):
    """The process, a client of it, and what it printed until it listened."""
    line, printed = [sys.executable, "-m", "emotune", *map(str, arguments), "--port", "0"], ""
    with subprocess.Popen(line, cwd=cwd, env=os.environ | environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not (url := re.search(r"http://\S+/", printed)):
                more = process.stderr.readline()
                assert more, printed
                printed += more
            with httpx.Client(base_url=url[0], timeout=60, trust_env=False) as client:
                yield process, client, printed
        finally:
            process.kill()


def wait_for_requests(client, count):
    deadline = time.monotonic() + 30
    while client.get("/health").json()["requests"] != count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def endless_timeline(monkeypatch):
    """Makes the server's timelines slow. Returns the list of the segments that it has got to."""
    given = []

    def segments(*_):
        for number in range(1000):
            time.sleep(0.02)
            given.append(Prediction("a", number / 50, (number + 1) / 50, None, None, None, "no_speech", {}))
            yield given[-1]

    monkeypatch.setattr("emotune.web.serve_app.timeline_of", segments)
    return given
