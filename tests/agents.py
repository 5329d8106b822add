"""Checks runwatch against the real Claude Code, Codex CLI and Gemini CLI, which talk to a scripted model on loopback.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex @google/gemini-cli
    NODE_MODULES=DIR/node_modules unshare --net python3 tests/agents.py target/debug/runwatch [AGENT[/CHECK]]...

It needs Linux, tmux, Node 22, and a network namespace with only loopback, since the agents call out as they start.
An agent gets a scratch HOME, a dummy key and none of the caller's environment.

The check `headless` runs an agent with the hook. Each other check is a situation of fixtures/agents/situations.py: the
agent runs in its terminal with nothing installed, and `--db agents:` must give the verdicts of transcripts/truth.txt.
"""

import argparse
import sys
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "fixtures/agents"))

import hooked
import recording
import situations
import truth
from programs import PROGRAMS
from tmux import require_loopback_only
from watcher import Watcher


def check(options, agent, name):
    if name == "headless":
        return hooked.check_headless(options.binary.resolve(), agent)
    with situations.desk(agent) as desk:
        watcher = Watcher(options.binary.resolve(), desk.root, desk.tmux.variables, "agents:")
        if options.hook:
            watcher = hooked.Hooked(watcher.binary, desk.root, watcher.variables, agent)
            desk.hooks = watcher.settings
        situations.SITUATIONS[agent, name](desk)
        desk.settle()
        if options.record:
            recording.save(desk, name)
        watcher.variables = watcher.variables | desk.program.moving_variables()
        truth.check(watcher, agent, name)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("only", nargs="*", metavar="AGENT[/CHECK]")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--hook", action="store_true", help="install the hook in the terminals, and read its database")
    mode.add_argument("--record", action="store_true", help="replace the recordings that `cargo test` replays")
    options = parser.parse_intermixed_args()
    known = sorted([*((agent, "headless") for agent in PROGRAMS), *situations.SITUATIONS])
    if unknown := set(options.only) - set(PROGRAMS) - {"/".join(pair) for pair in known}:
        parser.error(f"no such agent or check: {', '.join(sorted(unknown))}")
    require_loopback_only()
    failed = []
    for agent, name in known:
        if not options.only or {agent, f"{agent}/{name}"} & set(options.only):
            print(f"{agent}/{name}", flush=True)
            try:
                check(options, agent, name)
            except (AssertionError, TimeoutError):
                traceback.print_exc()
                failed.append(f"{agent}/{name}")
    sys.exit(f"failed: {' '.join(failed)}" if failed else 0)


main()
