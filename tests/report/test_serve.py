"""The preview server."""

import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.report.sample import vhsite


def status(address, path, **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def test_serve_builds_prints_a_loopback_address_and_stops_on_interrupt(tmp_path):
    (tmp_path / "runs").mkdir()
    command = [sys.executable, "-m", "vhsite", "serve", "--port", "0"]
    # A test run in the background ignores interrupts, and its children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:") and status(address, "/") == 200
        finally:
            server.send_signal(signal.SIGINT)
            signal.signal(signal.SIGINT, previous)
    assert server.returncode == 130


def test_only_the_pages_are_served_and_only_to_this_machines_own_names(host):
    assert status(host, "/project/index.html") == 200
    assert status(host, "/project/index.html", Host="elsewhere.invalid") == 403
    assert [status(host, path) for path in ("/project/.vhsite.json", "/project/images/")] == [404, 404]


def test_a_port_in_use_is_named(host, tmp_path):
    result = vhsite("serve", "--out", tmp_path / "site", "--port", urlsplit(host).port)
    assert result.exit_code == 1 and "--port" in result.stderr
