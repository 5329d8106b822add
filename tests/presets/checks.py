"""Questions about an engine whose runs take a while to settle, for the scripts that drive a server and its workers."""

import json
import shlex
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from proof import Case, Operator

SETTLING_SECONDS = 300


def call(url: str, body: object = None, method: str | None = None, token: str = "") -> Any:
    """One request to the engine's HTTP API."""
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    request = Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    for tries_left in reversed(range(30)):
        try:
            with build_opener(ProxyHandler({})).open(request) as reply:
                return json.loads(reply.read() or "null")
        except HTTPError as error:
            # Prefect answers 503 while its SQLite file is locked, and its own client tries again.
            if error.code != 503 or not tries_left:
                raise
            time.sleep(1)


def settles(look: Callable[[], object], expected: object) -> None:
    """Fails, with what was last seen, unless `look` comes to give `expected`."""
    limit = time.monotonic() + SETTLING_SECONDS
    while (seen := look()) != expected:
        assert time.monotonic() < limit, (seen, expected)
        time.sleep(3)


def ask(operator: Operator, line: str) -> Any:
    """The answer in JSON, even where the exit code says that something is stuck."""
    script = f"runwatch {line} --config read.toml --json || [ $? = 1 ]"
    return json.loads(operator.stage.run("sh", "-c", script))


def compare_once_settled(operator: Operator, cases: Sequence[Case]) -> None:
    def differences() -> list[object]:
        seen = {run["run_id"]: run["verdict"] for run in ask(operator, "status --since 1h")["runs"]}
        return [(case, seen.get(case.run_id)) for case in cases if seen.get(case.run_id, "done") != case.verdict]

    settles(differences, [])
    operator.compare(cases)


def shows(operator: Operator, run: str, *texts: str) -> None:
    """Fails unless the run's screen has each text, however its lines are wrapped."""
    screen = " ".join(operator.paste(f"runwatch status --config read.toml -- {shlex.quote(run)}").split())
    assert all(text in screen for text in texts), texts


def named_in(operator: Operator, code: str, names: Sequence[str], flags: str = "") -> list[str]:
    """Which of the names appear in the findings of this code."""
    answer = ask(operator, f"stalled {flags}")
    assert answer["complete"], answer
    messages = " ".join(finding["message"] for finding in answer["findings"] if finding["code"] == code)
    return [name for name in names if name in messages]


def was(operator: Operator, run: str, start: str, end: str, state: str) -> None:
    """Fails unless `--at` gives this state halfway between two of the engine's times."""
    first, last = datetime.fromisoformat(start), datetime.fromisoformat(end)
    at = (first + (last - first) / 2).isoformat(timespec="milliseconds")
    seen = ask(operator, f"status {shlex.quote(run)} --at {at}")["run"]["state"]
    print(f"{run} at {at}: {state}; runwatch says {seen}", flush=True)
    assert seen == state
