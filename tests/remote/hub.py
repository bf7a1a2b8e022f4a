"""A server on loopback that behaves as the Hub and its CDN, for the real huggingface_hub."""

import base64
import json
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, quote, unquote, urlsplit

from tests.remote.server import Handler, Server

REPO, FILE = "someone/videos", "train/a clip #1.mp4"
URL = f"hf://datasets/{REPO}/{FILE}"


def policy(wanted, expires):
    condition = {"DateLessThan": {"AWS:EpochTime": expires}}
    condition |= {"ByteRange": {"ExpectedHeader": wanted}} if wanted else {}
    text = base64.b64encode(json.dumps({"Statement": [{"Condition": condition}]}).encode())
    return text.decode().translate(str.maketrans("+=/", "-_~"))


class Hub(Handler):
    """Each redirect is signed for the one range that was asked for.

    With `shows_policy` it says so, as CloudFront does, and one for no range is good for any.
    """

    def setup(self):
        self.server.connections += 1
        super().setup()

    def send_json(self, status, value):
        self.begin(status, len(body := json.dumps(value).encode()), self.server.headers)
        self.wfile.write(body)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def do_GET(self):
        server, (_, _, path, query, _) = self.server, urlsplit(self.path)
        wanted = self.headers.get("Range", "")
        if "/tree/" in path or "/paths-info/" in path:
            size = len(server.files["/video"][0])
            self.send_json(200, [{"type": "file", "path": FILE, "size": size, "oid": "0" * 40}])
        elif path.startswith("/api/"):
            server.api_calls.append(path)
            status = server.api_faults.pop() if server.api_faults else server.api_status
            if status == "stall":
                return server.is_closing.wait()
            self.send_json(status, {"id": REPO, "sha": "0" * 40})
        elif "/resolve/" in path:
            server.logins.add(self.headers.get("Authorization"))
            server.resolves.append(wanted)
            if unquote(path) != f"/datasets/{REPO}/resolve/{server.revision}/{FILE}":
                return self.begin(404, 0)
            target = f"{server.cdn}/video?signed={quote(wanted) or 'none'}"
            if server.shows_policy:
                target += f"&Policy={policy(wanted, int(time.time()) + 3600)}"
            self.begin(302, 0, {"Location": target})
        elif parse_qs(query)["signed"][0] in (wanted, server.shows_policy and "none"):
            super().do_GET()
        else:
            server.refusals += 1
            self.begin(403, 0)


@contextmanager
def serving(monkeypatch, home, tls=None):
    with Server(tls) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.root)
        monkeypatch.setenv("HF_HOME", str(home))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import HfFileSystem, close_session, constants

        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("pydecode.source.remote.hub._systems", {})
        HfFileSystem.clear_instance_cache()
        close_session()
        server.RequestHandlerClass = Hub
        vars(server).update(api_calls=[], api_faults=[], api_status=200, logins=set(), resolves=[])
        vars(server).update(refusals=0, connections=0, revision="main", cdn="", shows_policy=False)
        server.options = {"endpoint": server.root, "token": "hf_secret"}
        server.web_address = f"{server.root}/datasets/{REPO}/resolve/main/{quote(FILE)}"
        yield server
        close_session()
