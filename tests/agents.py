"""The real coding agents under the printed settings, against a scripted model on loopback.

npm install --prefix DIR @anthropic-ai/claude-code @openai/codex @google/gemini-cli
NODE_MODULES=DIR/node_modules python3 tests/agents.py target/debug/runwatch [AGENT]...
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "fixtures/agents"))

import drive

import model

BINARY = str(Path(sys.argv[1]).resolve())


class Watched:
    def __init__(self, folder):
        self.folder = folder
        self.call("init")

    def call(self, *words):
        line = [BINARY, *words, "--db", f"{self.folder}/runs.db", "-o", "json"]
        return json.loads(subprocess.run(line, capture_output=True, check=False, env={"HOME": self.folder}).stdout)

    def run(self, *flags):
        runs = self.call("status", "--since", "1h", *flags)["runs"]
        return runs[0] if runs else {}

    def shows(self, session, *flags, **expected):
        def holds():
            time.sleep(0.2)
            return expected.items() <= self.run(*flags).items()

        session.wait_for(holds)
        print("   ", self.run(*flags)["summary"], flush=True)


@contextlib.contextmanager
def start(agent, scenario):
    with tempfile.TemporaryDirectory() as folder:
        watched = Watched(folder)
        settings = watched.call("worker", "hook", "--agent", agent, "--print-settings")
        with drive.session(agent, scenario, settings) as session:
            yield watched, session


def check(agent):
    for scenario, state in ("finish", "SUCCEEDED"), ("rate-limit", "FAILED"):
        with start(agent, scenario) as (watched, session):
            session.finish()
            watched.shows(session, state=state)
    for scenario in ["hang", "hung-subagent"] if agent == "claude-code" else ["hang"]:
        with start(agent, scenario) as (watched, session):
            session.wait_for((session.folder / "started").exists)
            watched.shows(session, "--stall-after", "1s", verdict="stalled")
            os.killpg(session.process.pid, signal.SIGKILL)
            watched.shows(session, verdict="dead")
    with start(agent, drive.Scenario((*[model.Shell("echo again")] * 12, model.Hang()))) as (watched, session):
        watched.shows(session, verdict="looping")
    with start(agent, drive.Scenario((model.Shell("sleep 0.3"),))) as (watched, session):
        session.wait_for(lambda: watched.run().get("boundary"))
        watched.call("cancel", watched.run()["run_id"], "--reason", "drill", "--yes")
        before = session.model.requests
        session.wait_for(lambda: session.process.poll() is not None)
        assert session.model.requests - before <= 2
        print(f"    cancel stopped it after {session.model.requests - before} more requests")
    if agent == "claude-code":
        with start(agent, "idle") as (watched, session):
            session.wait_for(lambda: '"type":"result"' in session.output())
            time.sleep(2)
            watched.shows(session, "--stall-after", "1s", verdict="waiting")
        with start(agent, "terminated") as (watched, session):
            session.finish()
            watched.shows(session, state="FAILED")


for name in sys.argv[2:] or drive.EVENTS:
    print(name, flush=True)
    check(name)
