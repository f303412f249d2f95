"""A stand-in for the hub, on loopback."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        server = self.server
        *_, revision, name = self.path.split("/")
        server.asked.append(name)
        server.headers.append(dict(self.headers))
        fault = server.faults.pop(0) if server.faults else server.lasting_fault
        commit = list(server.commits)[-1] if revision == "main" else revision
        file = server.commits[commit] / name if commit in server.commits else None
        status, headers, content = 404, {"X-Error-Code": "EntryNotFound"}, b""
        if isinstance(fault, tuple):
            status, headers = fault
        elif file and file.exists():
            status, content = 200, file.read_bytes()
            headers = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
            if fault == "zeroes":
                middle = len(content) // 2
                content = content[:middle] + bytes(1000) + content[middle + 1000 :]
            if fault == "web page":
                content = b"<html>Sign in to use this network</html>"
            elif "Range" in self.headers and fault != "no ranges":
                first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
                status, content = 206, content[first : last + 1]
        self.send_response(status)
        for header in {**headers, "X-Repo-Commit": commit, "Content-Length": len(content)}.items():
            self.send_header(*header)
        self.end_headers()
        return content[: len(content) // 2] if fault == "cut" else content

    def do_GET(self):
        content = self.do_HEAD()
        self.server.sent += len(content)
        with suppress(ConnectionError):
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(commits):
    """Serve /OWNER/NAME/resolve/REVISION/FILE from a folder for each commit, of which the last is main.

    Each request takes the next of the server's `faults`, and after those its `lasting_fault`: a word, or a status with
    headers.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.commits, server.asked, server.headers, server.sent = commits, [], [], 0
        server.faults, server.lasting_fault = [], None
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def use(server, folder, monkeypatch):
    """Point this process at the server, with empty caches in the folder."""
    from huggingface_hub import constants

    template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("EMOTUNE_CACHE", str(folder / "cache"))
