"""Run the tests that start Ray, which by default would contact outside addresses."""

import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.loopback import loopback_only

HERE = Path(__file__).resolve().parent
IN_NAMESPACE = "PYDECODE_TEST_NAMESPACE"


class Sink(BaseHTTPRequestHandler):
    """Takes the usage report that Ray posts even when reports are off."""

    def do_POST(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def enter_loopback_namespace():
    """Start again with no network but loopback, where the system allows it."""
    if prefix := loopback_only():
        command = [*prefix, sys.executable, "-m", "tests.cluster", *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {IN_NAMESPACE: "1"})
    print("No network namespace can be made. Only Ray's settings keep it on loopback.")


def main():
    if IN_NAMESPACE not in os.environ:
        enter_loopback_namespace()
    sink = HTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    # Ray's sockets go in here, and their paths must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        # With this file, Ray does not probe the clouds' metadata addresses.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "PYDECODE_TEST_RAY": "1",
            "PYTHONPATH": str(HERE.parents[1]),
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{sink.server_port}",
            # Otherwise Ray finds its own address by way of a public one, on Linux too.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        inherited = {name: v for name, v in os.environ.items() if not name.startswith("RAY_")}
        command = [sys.executable, "-m", "pytest", str(HERE), *sys.argv[1:]]
        return subprocess.run(command, env=inherited | settings, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
