"""What the scripts in this folder share. Each drives one real engine, and compares runwatch with the engine's own API.

    cargo build
    unshare -n sh -c 'ip link set lo up && exec python tests/presets/NAME.py target/debug/runwatch'

A script's header says what to install, and on which versions it has passed. It refuses to run with any network but
loopback, since several engines call home. Scripts for JavaScript engines find their packages in $NODE_MODULES.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures" / "engines"
sys.path.append(str(FIXTURES))
from recording import Scene, kill, scene, wait_until

__all__ = [
    "FIXTURES",
    "REQUEUE",
    "Case",
    "Operator",
    "Scene",
    "call",
    "kill",
    "link_node_modules",
    "prove",
    "settles",
    "wait_until",
]

REQUEUE = "lease revoke --retry-safe --owner-stopped"
SETTLING_SECONDS = 300


class Case(NamedTuple):
    """One run: what happened to it, the state that follows from its engine's API, and its true verdict."""

    story: str
    run_id: object
    state: str
    verdict: str


class Operator:
    """A person at a shell, with one database to look after."""

    def __init__(self, stage: Scene, database: str | Path, stall_after: str = "1s") -> None:
        self.stage, self.database = stage, database
        for name, writes in [("read", "false"), ("write", "true")]:
            keys = f'db = "{database}"\npolicy.stall_after = "{stall_after}"\nactions.writes = {writes}'
            (stage.folder / f"{name}.toml").write_text(f"[sources.app]\n{keys}")

    def shell(self, line: str) -> subprocess.CompletedProcess[str]:
        folder, env = self.stage.folder, self.stage.env | {"COLUMNS": "80"}
        done = subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True, check=False)
        print(f"$ {line}\n{done.stdout}{done.stderr}", flush=True)
        return done

    def paste(self, line: str) -> str:
        done = self.shell(line)
        done.check_returncode()
        return done.stdout

    def status(self, run: object) -> dict[str, Any]:
        return dict(self.read("--", str(run))["run"])

    def read(self, *arguments: str) -> dict[str, Any]:
        """The answer of `status`. An unreadable run makes it exit 3, and is a case to compare like any other."""
        command = ["runwatch", "status", "--config", "read.toml", "--json", *arguments]
        done = subprocess.run(command, cwd=self.stage.folder, env=self.stage.env, capture_output=True, check=False)
        answer = dict(json.loads(done.stdout))
        assert answer.get("run") or answer.get("runs") or done.returncode == 0, answer
        return answer

    def compare(self, cases: Iterable[Case]) -> None:
        """Fails unless runwatch gives each case's state and verdict, and lists no other live run."""
        cases, wrong = list(cases), []
        for story, run_id, *truth in cases:
            seen = self.status(run_id)
            agrees = [seen["state"], seen["verdict"]] == truth
            print(f"{'agrees' if agrees else 'WRONG '} {story}: {truth}; runwatch says {seen['summary']}", flush=True)
            wrong += [] if agrees else [f"{story}: {seen['state']} and {seen['verdict']}"]
        board = self.read()
        unknown = {run["run_id"] for run in board["runs"]} - {str(case.run_id) for case in cases}
        assert cases and not wrong and not unknown, (wrong, unknown)

    def screen(self, run: str) -> str:
        wait_until(f"{run} is stalled", lambda: self.status(run)["verdict"] == "stalled")
        return self.paste(f"runwatch status --config read.toml -- {shlex.quote(run)}")

    def advice(self, run: str) -> str:
        """The engine's own command, as the run's screen prints it."""
        screen = self.screen(run)
        [command] = [line for line in self.status(run)["next"] if not line.startswith("runwatch")]
        assert command in screen
        return str(command)

    def retry_command(self, run: str) -> str:
        """The engine's own command, as `retry` prints it."""
        refusal = self.shell(f"runwatch retry --config read.toml --reason drill --yes --json -- {shlex.quote(run)}")
        return str(json.loads(refusal.stdout)["error"]["hint"].split("`")[1])

    def write(self, command: str, run: str) -> None:
        self.screen(run)
        self.paste(f"runwatch {command} --config write.toml --reason drill --yes -- {shlex.quote(run)}")

    def sql(self, query: str) -> str:
        return self.stage.sql(self.database, query)

    def wait_for(self, query: str, expected: str) -> None:
        wait_until(f"{query} gives {expected}", lambda: self.sql(query) == expected)

    def ask(self, line: str) -> Any:
        """The answer in JSON, even where the exit code says that something is stuck."""
        script = f"runwatch {line} --config read.toml --json || [ $? = 1 ]"
        return json.loads(self.stage.run("sh", "-c", script))

    def compare_once_settled(self, cases: Sequence[Case]) -> None:
        def differences() -> list[object]:
            seen = {run["run_id"]: run["verdict"] for run in self.ask("status --since 1h")["runs"]}
            return [(case, seen.get(case.run_id)) for case in cases if seen.get(case.run_id, "done") != case.verdict]

        settles(differences, [])
        self.compare(cases)

    def assert_shows(self, run: str, *texts: str) -> None:
        """Fails unless the run's screen has each text, however its lines are wrapped."""
        screen = " ".join(self.paste(f"runwatch status --config read.toml -- {shlex.quote(run)}").split())
        assert all(text in screen for text in texts), texts

    def named_in(self, code: str, names: Sequence[str], flags: str = "") -> list[str]:
        """Which of the names appear in the findings of this code."""
        answer = self.ask(f"stalled {flags}")
        assert answer["complete"], answer
        messages = " ".join(finding["message"] for finding in answer["findings"] if finding["code"] == code)
        return [name for name in names if name in messages]

    def assert_past_state(self, run: str, start: str, end: str, state: str) -> None:
        """Fails unless `--at` gives this state shortly before `end`. An engine may store a state well after `start`."""
        first, last = datetime.fromisoformat(start), datetime.fromisoformat(end)
        at = (last - min((last - first) / 2, timedelta(milliseconds=100))).isoformat(timespec="milliseconds")
        seen = self.ask(f"status {shlex.quote(run)} --at {at}")["run"]["state"]
        print(f"{run} at {at}: {state}; runwatch says {seen}", flush=True)
        assert seen == state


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


def link_node_modules(stage: Scene) -> None:
    (stage.folder / "node_modules").symlink_to(Path(os.environ["NODE_MODULES"]).resolve())
    stage.env["PATH"] += f":{stage.folder}/node_modules/.bin"


def prove(*parts: Callable[[Scene], None]) -> None:
    """Runs each part in a scene of its own. The arguments are runwatch's path, and the names of parts to run alone."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this in a network namespace that has only loopback; tests/presets/proof.py shows how")
    program, *chosen = sys.argv[1:]
    for part in parts:
        if not chosen or part.__name__ in chosen:
            with scene() as stage:
                (stage.folder / "bin").mkdir()
                (stage.folder / "bin" / "runwatch").symlink_to(Path(program).resolve())
                stage.env["PATH"] = f"{stage.folder}/bin:{Path(sys.executable).parent}:{stage.env['PATH']}"
                part(stage)
            print(f"passed: {part.__name__}", flush=True)
