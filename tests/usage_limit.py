"""The real Claude Code, in its terminal under a default watchdog, hits a usage limit and goes on after the reset.

    npm install --prefix DIR @anthropic-ai/claude-code
    NODE_MODULES=DIR/node_modules unshare --net python3 tests/usage_limit.py target/debug/runwatch [MINUTES]

It needs tmux, and a network namespace with only loopback, since the agent calls out as it starts. The limit lasts
for MINUTES of real time: 45 by default, which is longer than any of the watchdog's default limits.
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "fixtures/agents"))

from programs import PROMPT, ClaudeCode
from tmux import Tmux, require_loopback_only, scratch
from watcher import Watcher

from model import Model, Say, Shell, UsageLimit

BINARY = str(Path(sys.argv[1]).resolve())
MINUTES = float(sys.argv[2]) if sys.argv[2:] else 45


def check(root, tmux):
    home, work = root / "home", root / "work"
    work.mkdir()
    watcher = Watcher(BINARY, root, tmux.variables, root / "runs.db")
    runwatch = watcher.json
    runwatch("init")
    limit = UsageLimit(int(time.time() + 60 * MINUTES))
    with Model(PROMPT, (Shell("touch before"), limit, Shell("touch after"), Say("All done."))) as model:
        claude = ClaudeCode(home, model.url)
        claude.configure(runwatch("worker", "hook", "--print-settings"), [work])
        command, variables = claude.interactive()
        terminal = tmux.start(work, variables, *command, PROMPT)
        tmux.start(root, {}, BINARY, "watch", "--db", watcher.source)
        terminal.wait_for("Usage limit reached")
        print(terminal.screen(), flush=True)
        time.sleep(max(0, limit.resets_at - time.time() - 5))
        (waiting,) = runwatch("status")["runs"]
        print(waiting["summary"], flush=True)
        terminal.wait_for("All done.", seconds=600)
    print(terminal.screen())
    print(watcher.text("history", waiting["run_id"]))
    (run,) = runwatch("status")["runs"]
    assert (work / "after").exists() and run["lease_token"] == 1, run


require_loopback_only()
with scratch() as (root, variables):
    check(root, Tmux(root, variables))
