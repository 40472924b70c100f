"""Helpers that drive the HTTP API."""

import io
import os
import time
import uuid
from dataclasses import dataclass

import httpx
import numpy as np

from service.embedded import create_transport

FUZZ_EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", "15"))  # for Schemathesis and the state machine
LONG_DEADLINE = "--deadline=100"  # so that a busy test machine causes no fallback
UNIT_CUBE = [{"name": "x", "size": 3, "low": 0, "high": 1}]


def compute_quadratic(x):
    """The minimum is 0, where every entry is 0.3."""
    return sum((i + 1) * (value - 0.3) ** 2 for i, value in enumerate(x))


def encode_npy(array):
    """Return the content and the media type of an upload."""
    np.save(file := io.BytesIO(), array)
    return file.getvalue(), "application/x-npy"


def wait_until(condition, timeout=60):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def parse_response(response, status=200):
    """Assert the status, and return the JSON body."""
    assert response.status_code == status, response.text
    return response.json()


def assert_problem(response, status, code, *words):
    """Assert an error response whose detail contains each of `words`."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code)
    for word in words:
        assert word in problem["detail"]


def open_embedded_client(database_url):
    """Return an HTTP client of the API in this process."""
    return httpx.Client(transport=create_transport(database_url), base_url="http://localhost", trust_env=False)


@dataclass
class StudyClient:
    """The requests on one study."""

    client: httpx.Client
    name: str

    @classmethod
    def create(cls, client, name=None, **definition):
        """The space defaults to `UNIT_CUBE`, and the name to a unique one."""
        name, space = name or uuid.uuid4().hex, {} if "pool" in definition else {"parameters": UNIT_CUBE}
        parse_response(client.post("/studies", json={"name": name} | space | definition), 201)
        return cls(client, name)

    def post(self, path, **body):
        """Post to a top-level route that takes `study` in its body."""
        return self.client.post(path, json={"study": self.name} | body)

    def ask(self, count=1):
        return parse_response(self.post("/ask", count=count))["trials"]

    def tell(self, **body):
        return parse_response(self.post("/tell", **body))

    def send(self, subpath, content=None, media_type="text/csv", **body):
        """Post to a route under the study: `content` if given, or else `body` as JSON."""
        path = f"/studies/{self.name}{subpath}"
        if content is None:
            return self.client.post(path, json=body)
        return self.client.post(path, content=content, headers={"Content-Type": media_type})

    def download(self, subpath):
        return self.client.get(f"/studies/{self.name}{subpath}").raise_for_status().content

    def get(self, subpath="", **query):
        return parse_response(self.client.get(f"/studies/{self.name}{subpath}", params=query))

    def list_trials(self, **query):
        return self.get("/trials", **query)["trials"]

    def run_turns(self, objective, turn_count, count=1):
        """Ask for `count` trials and tell their results, `turn_count` times. Return their points or candidates."""
        points = []
        for _ in range(turn_count):
            for trial in self.ask(count):
                assert not trial["fallback"]
                points.append(trial["candidate"] or trial["x"])
                result = objective(points[-1])
                self.tell(trial=trial["trial"], **{"values" if isinstance(result, dict) else "value": result})
        return points
