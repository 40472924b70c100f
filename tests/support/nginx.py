"""A real nginx in front of a test server."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx

from benchmarks.server import find_free_port
from tests.support.api import wait_until

_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; {locations} }}
}}
"""


@contextmanager
def run_nginx(directory, locations, path_prefix="/"):
    """Yield a client of an nginx whose `server` block holds `locations`."""
    port = find_free_port()
    (directory / "nginx.conf").write_text(_CONFIGURATION.format(port=port, locations=locations))
    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    with (
        subprocess.Popen(command) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}{path_prefix}", trust_env=False, timeout=120) as client,
    ):

        def is_listening():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return client.get("health")

        try:
            wait_until(is_listening)
            yield client
        finally:
            process.terminate()
