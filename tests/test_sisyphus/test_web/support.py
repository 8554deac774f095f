"""A client of a view that a test has started."""

import contextlib
import http.client
import json
import re
import urllib.parse
from typing import NamedTuple

from tests.test_sisyphus.harness import TIMEOUT, wait_until


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class View:
    def __init__(self, running):
        running.wait_for("ssh -N -L")
        self.running = running
        found = re.search(r"http://127\.0\.0\.1:(\d+)/\?token=(\w+)", running.text)
        self.url, self.port, self.token = found[0], int(found[1]), found[2]

    def request(self, path, method="GET", headers=None, **query):
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)) as connection:
            connection.request(method, f"{path}?{urllib.parse.urlencode(query)}", headers=headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, route, **query):
        answer = self.request(f"/api/{route}", **query)
        assert answer.status == 200, answer.body
        return json.loads(answer.body)

    def wait_for(self, condition):
        """For a setup that meets it. Like the page, it asks again after a request that a new view has cut off."""
        answer = None

        def met():
            nonlocal answer
            assert self.running.process.poll() is None, self.running.text
            with contextlib.suppress(ConnectionError, http.client.HTTPException, json.JSONDecodeError):
                answer = self.request("/api/setup")
                return answer.status == 200 and condition(setup := json.loads(answer.body)) and setup

        return wait_until(met, lambda: f"{answer}\n{self.running.text}")


def states(setup):
    """By the names of the toy steps."""
    return {job["id"].partition(".")[2]: state for job, state in zip(setup["jobs"], setup["states"], strict=True)}
