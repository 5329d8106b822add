"""Four real Claude Code sessions, fed by the Stop hook of docs/agents.md, hit a usage limit and go on after the reset.

    npm install --prefix DIR @anthropic-ai/claude-code
    NODE_MODULES=DIR/node_modules unshare --net python3 tests/limited_fleet.py target/debug/runwatch [MINUTES]

It needs tmux, jq, and a network namespace with only loopback, since the agent calls out as it starts. The limit lasts
for MINUTES of real time: 12 by default, which is longer than `stall_after`. The policy is the default one.
"""

import json
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "fixtures/agents"))

from programs import PROMPT, ClaudeCode, write
from tmux import Tmux, require_loopback_only, scratch
from watcher import Watcher

from model import Model, Say, Shell, UsageLimit

BINARY = Path(sys.argv[1]).resolve()
MINUTES = float(sys.argv[2]) if sys.argv[2:] else 12
SESSIONS = ["api", "docs", "infra", "web"]
TASKS = [f"task-{number:02}" for number in range(52)]
CALLS_BEFORE_LIMIT = 4


class FleetModel(Model):
    """Does the newest task of each conversation with one call. The limit begins once all sessions are at work."""

    def __init__(self):
        super().__init__(PROMPT, ())
        self.limit = None
        self.calls = 0
        self.folders = set()

    def take(self, body):
        with self._lock:
            self.bodies.append(None)
            return self.answer(body), self.requests

    def answer(self, body):
        if not body.get("tools"):
            return Say("Fine.")
        text = json.dumps(body["messages"])
        tasks = re.findall(r"Please do (task-\d+)", text)
        if not tasks:
            return Say("Ready.")
        self.folders.update(re.findall(r"You work on (\w+)", text))
        if not self.limit and self.calls >= CALLS_BEFORE_LIMIT and len(self.folders) == len(SESSIONS):
            self.limit = UsageLimit(int(time.time() + 60 * MINUTES))
        if self.limit and time.time() < self.limit.resets_at:
            return self.limit
        command = f"echo {tasks[-1]} >> done"
        if command in text:
            return Say(f"Finished {tasks[-1]}.")
        self.calls += 1
        return Shell(command)


class Fleet(Watcher):
    def __init__(self, root, variables):
        self.home, self.tmux = root / "home", Tmux(root, variables)
        super().__init__(BINARY, root, variables, self.home / "agents.db")

    def wait_for(self, what, condition, seconds=300):
        try:
            self.tmux.wait_for(what, condition, seconds, every=3)
        except TimeoutError as error:
            error.add_note(self.text("status"))
            raise

    def install(self, claude):
        """Follows the manual, with the Stop hook exactly as it is printed there."""
        (self.root / "bin/runwatch").symlink_to(BINARY)
        page = (Path(__file__).parent.parent / "docs/agents.md").read_text()
        write(self.home / ".claude/feed.sh", re.search(r"```sh\n(#!.*?)```", page, re.DOTALL)[1])
        (self.home / ".claude/feed.sh").chmod(0o755)
        self.json("init")
        settings = self.json("worker", "hook", "--print-settings")
        settings["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "~/.claude/feed.sh"}]})
        claude.configure(settings, [self.root / name for name in SESSIONS])
        for task in TASKS:
            self.json("enqueue", task, "--queue", "tasks", "--payload", json.dumps({"prompt": f"Please do {task}."}))

    def start_agents(self, claude):
        command, variables = claude.interactive()
        for name in SESSIONS:
            (self.root / name).mkdir()
            self.tmux.start(self.root / name, variables, *command, f"You work on {name}.")


def check(fleet):
    notices = []

    def watch():
        """Makes one pass of the watchdog, and gives the fleet's status."""
        notices.extend(fleet.json("watch", "--once")["notices"])
        return fleet.json("status")

    def all_limited():
        return any(it.get("limited") == len(SESSIONS) for it in watch()["findings"])

    def all_done():
        return all(run["queue"] != "tasks" for run in watch()["runs"])

    with FleetModel() as model:
        claude = ClaudeCode(fleet.home, model.url)
        fleet.install(claude)
        fleet.start_agents(claude)
        fleet.wait_for("all sessions are limited", all_limited)
        print(fleet.text("stalled", "--slots", "4"), flush=True)
        before = fleet.json("status")
        while time.time() < model.limit.resets_at - 30:
            time.sleep(10)
            assert watch()["fleet"]["claimable"] == before["fleet"]["claimable"], "a task was claimed under the limit"
        print(fleet.text("stalled", "--slots", "4"), flush=True)
        fleet.wait_for("all tasks are done", all_done, seconds=900)
    print(fleet.text("status", "--slots", "4"))
    for notice in notices:
        print(notice["event"], notice["message"])
    (page,) = [notice for notice in notices if notice["event"] == "opened"]
    reset = time.strftime("%H:%M UTC", time.gmtime(model.limit.resets_at))
    assert page["code"] == "rate_limited" and reset in page["message"], page
    assert sorted(task for path in fleet.root.glob("*/done") for task in path.read_text().split()) == TASKS
    runs = [fleet.json("status", task)["run"] for task in TASKS]
    assert all((run["state"], run["lease_token"]) == ("SUCCEEDED", 2) for run in runs), runs
    assert all(run["session"]["tokens"] for run in fleet.json("status")["runs"])
    print(f"Each of {len(TASKS)} tasks was claimed once and done once.")


require_loopback_only()
with scratch() as (root, variables):
    check(Fleet(root, variables))
