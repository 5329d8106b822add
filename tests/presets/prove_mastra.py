"""Proves the preset `mastra` against the real engine. proof.py says how to run it.

Needs Node 24, and PostgreSQL's server and client programs. It has passed with each of these in $NODE_MODULES:

    npm install --prefix SOMEWHERE @mastra/core@1.85.0 @mastra/libsql@1.31.1 @mastra/pg@1.27.1 zod
    npm install --prefix SOMEWHERE @mastra/core@0.24.9 @mastra/libsql@0.16.4 @mastra/pg@0.17.10 zod@3
"""

import runpy
from pathlib import Path

from proof import FIXTURES, Case, Operator, Scene, prove

MADE = runpy.run_path(str(FIXTURES / "mastra-sqlite/make.py"))
STATES = {"pending": "QUEUED", "running": "EXECUTING", "waiting": "EXECUTING", "suspended": "BLOCKED"}
STATES |= {"success": "SUCCEEDED", "failed": "FAILED", "canceled": "CANCELLED"}
# Mastra's API has no status for an agent's call, and does not tell a sleep whose end is unknown from any other.
BEYOND_THE_API = {"agent-hung": "EXECUTING", "agent-asking": "BLOCKED", "sleeping-unknown": "BLOCKED"}


def awkward_runs(stage: Scene, database: str | Path) -> None:
    runs = MADE["play"](stage, database)

    def states(*ids: str) -> dict[str, str]:
        lines = stage.run("node", "worker.mjs", database, "status", *ids).splitlines()
        return {run: STATES[status] for run, status in map(str.split, lines)}

    truth = states(*(run.run_id for run in runs)) | BEYOND_THE_API
    operator = Operator(stage, database, f"{MADE['STALL_AFTER']}s")
    operator.compare(Case(story, run, truth[run], verdict) for run, verdict, story in runs)

    for run, words in [("nested-hung", "ship"), ("nested-asking", "Refund $42?"), ("agent-asking", "81")]:
        assert words in operator.paste(f"runwatch status --config read.toml {run}")
    assert operator.status("failed")["failure"] == "TypeError: card declined"

    # Mastra has no command, so this follows the advice.
    assert "restart()" in operator.paste("runwatch status --config read.toml killed")
    if not MADE["IS_VERSION_0"]:
        stage.run("node", "worker.mjs", database, "restart", "killed")
        assert states("killed", "overslept") == {"killed": "SUCCEEDED", "overslept": "EXECUTING"}
        assert operator.status("killed")["state"] == "SUCCEEDED"


def on_libsql(stage: Scene) -> None:
    awkward_runs(stage, stage.folder / "mastra.db")


def on_postgres(stage: Scene) -> None:
    awkward_runs(stage, stage.postgres())


prove(on_libsql, on_postgres)
