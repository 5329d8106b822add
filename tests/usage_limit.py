"""The real Claude Code, in its terminal under a default watchdog, hits a usage limit and goes on after the reset.

    npm install --prefix DIR @anthropic-ai/claude-code
    NODE_MODULES=DIR/node_modules unshare --net python3 tests/usage_limit.py target/debug/runwatch [MINUTES]

It needs tmux, and a network namespace with only loopback, since the agent calls out as it starts. The limit lasts
for MINUTES of real time: 45 by default, which is longer than any of the watchdog's default limits.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "fixtures/agents"))

import drive

from model import Model, Say, Shell, UsageLimit

BINARY = str(Path(sys.argv[1]).resolve())
MINUTES = float(sys.argv[2]) if sys.argv[2:] else 45


class Terminal:
    def __init__(self, root):
        self.socket = str(root / "tmux")

    def tmux(self, *words):
        return subprocess.run(["tmux", "-S", self.socket, *words], capture_output=True, text=True, check=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-t", "agent").rstrip()

    def wait_for(self, text, seconds=120):
        deadline = time.monotonic() + seconds
        while text not in self.screen():
            assert time.monotonic() < deadline, f"no {text!r} on the screen:\n{self.screen()}"
            time.sleep(0.5)


def check(root, terminal):
    home, work, database = root / "home", root / "work", ["--db", str(root / "runs.db")]
    work.mkdir()

    def runwatch(*words):
        line = [BINARY, *words, *database, "-o", "json"]
        return json.loads(subprocess.run(line, capture_output=True, check=False, env={"HOME": home}).stdout)

    runwatch("init")
    drive.write(home / ".claude/settings.json", json.dumps(runwatch("worker", "hook", "--print-settings")))
    trust = {"hasCompletedOnboarding": True, "projects": {str(work): {"hasTrustDialogAccepted": True}}}
    drive.write(home / ".claude.json", json.dumps(trust))
    limit = UsageLimit(int(time.time() + 60 * MINUTES))
    with Model(drive.PROMPT, (Shell("touch before"), limit, Shell("touch after"), Say("All done."))) as model:
        variables = {
            "HOME": home,
            "PATH": os.environ["PATH"],
            "TERM": "xterm",
            "LANG": "C.UTF-8",
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_OAUTH_TOKEN": drive.KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
            "DISABLE_AUTOUPDATER": 1,
            "DISABLE_TELEMETRY": 1,
        }
        clean = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        claude = Path(os.environ["NODE_MODULES"]).resolve() / ".bin/claude"
        agent = [claude, "--permission-mode", "default", "--allowedTools=Bash", drive.PROMPT]
        terminal.tmux("new-session", "-d", "-s", "agent", "-x", "100", "-y", "40", "-c", work, *clean, *agent)
        terminal.tmux("new-session", "-d", "-s", "watchdog", *clean, BINARY, "watch", *database)
        terminal.wait_for("Usage limit reached")
        print(terminal.screen(), flush=True)
        time.sleep(max(0, limit.resets_at - time.time() - 5))
        (waiting,) = runwatch("status")["runs"]
        print(waiting["summary"], flush=True)
        terminal.wait_for("All done.", seconds=600)
    print(terminal.screen())
    subprocess.run([BINARY, "history", waiting["run_id"], *database], check=True, env={"HOME": home})
    (run,) = runwatch("status")["runs"]
    assert (work / "after").exists() and run["lease_token"] == 1, run


assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under `unshare --net`"
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
with tempfile.TemporaryDirectory(prefix="limit-") as scratch:
    root = Path(scratch).resolve()
    terminal = Terminal(root)
    try:
        check(root, terminal)
    finally:
        terminal.tmux("kill-server")
        time.sleep(2)  # The agent writes to its home as it exits.
