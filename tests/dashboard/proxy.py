"""A real HTTP proxy that serves the server under a path prefix, and injects faults."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

PREFIX = "/lab/grape"


class FaultProxy(ThreadingHTTPServer):
    """`faults[path]` lists what happens to the next POST requests to `path`, after the server has handled each.

    "cut" closes the connection, "502" answers like a failed gateway, and "delay" holds the reply until
    `release_delayed` is set. While `is_down`, no request reaches the server.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        self.faults = {}
        self.keys = {}  # the idempotency keys that reached the server, by path
        self.is_down = False
        self.is_delaying = threading.Event()
        self.release_delayed = threading.Event()


class _ProxyHandler(BaseHTTPRequestHandler):
    def forward_request(self):
        proxy, path = self.server, self.path.removeprefix(PREFIX)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if proxy.is_down or path == self.path:
            self.send_error(502)
            return
        response = proxy.upstream.request(self.command, path, headers=dict(self.headers), content=body)
        fault = None
        if self.command == "POST":
            proxy.keys.setdefault(path, []).append(self.headers["Idempotency-Key"])
            fault = proxy.faults[path].pop(0) if proxy.faults.get(path) else None
        if fault == "delay":
            proxy.is_delaying.set()
            proxy.release_delayed.wait()
        with suppress(ConnectionError):  # the browser may have timed out or left
            if fault == "502":
                self.send_error(502)
            elif fault != "cut":
                self.relay_response(response)

    def relay_response(self, response):
        self.send_response_only(response.status_code)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.content)

    def log_message(self, *arguments):
        pass

    do_GET = do_POST = forward_request  # noqa: N815


@contextmanager
def run_proxy(server_url):
    with httpx.Client(base_url=server_url, trust_env=False, timeout=120) as upstream, FaultProxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.release_delayed.set()
            proxy.shutdown()
