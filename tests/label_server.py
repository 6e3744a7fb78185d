"""`csfm label` as a process of its own, on a free port of the loopback address."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit


@dataclass
class Server:
    process: subprocess.Popen
    address: str

    def request(self, path, body=None, headers=None):
        """A path that does not begin with a slash follows the token."""
        parts = urlsplit(self.address)
        connection = HTTPConnection(parts.netloc, timeout=60)
        path = path if path.startswith("/") else parts.path + path
        connection.request("POST" if body else "GET", path, body, headers or {})
        response = connection.getresponse()
        data = response.read()
        connection.close()
        return response, data

    def act(self, action, status=200, **fields):
        response, data = self.request("api", json.dumps({"action": action, **fields}))
        assert response.status == status, data
        return json.loads(data)

    def view(self, **view):
        """Return a screen once the model has caught up."""
        while (shown := self.act("view", view=view))["is_working"]:
            time.sleep(0.05)
        return shown

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def serving(*arguments, environment=None):
    """The browser is started only if an environment is given."""
    command = [sys.executable, "-m", "csfm", "label", *map(str, arguments)]
    command += [] if environment else ["--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Open http://127.0.0.1:"), "csfm label did not start"
            yield Server(process, line.removeprefix("Open ").strip())
        finally:
            process.kill()
