"""Proves the preset `vercel-workflow` against the real engine. proof.py says how to run it.

Needs Node 24, and PostgreSQL's server and client programs. It has passed with each of these in $NODE_MODULES:

    npm install --prefix SOMEWHERE workflow@4.8.9 @workflow/world-postgres@4.3.7
    npm install --prefix SOMEWHERE workflow@4.0.1-beta.43 @workflow/world-postgres@4.1.0-beta.27

With version 5 it checks that runwatch refuses to judge a live run:

    npm install --prefix SOMEWHERE workflow@5.0.0-beta.35 @workflow/world-postgres@5.0.0-beta.27
"""

import json
import runpy

from proof import FIXTURES, Case, Operator, Scene, link_node_modules, prove

MADE = runpy.run_path(str(FIXTURES / "vercel-workflow/make.py"))
IS_PROVED = json.loads((MADE["MODULES"] / "workflow/package.json").read_text())["version"].startswith("4.")
STATES = {"pending": "QUEUED", "completed": "SUCCEEDED", "failed": "FAILED", "cancelled": "CANCELLED"}
# The engine calls a run `running` whatever it waits for.
WAITS = dict.fromkeys(["asking", "racing", "half-answered", "unread"], "BLOCKED") | {"backing-off": "QUEUED"}
START_TWO_AND_CANCEL_ONE = """
import { createWorld } from "@workflow/world-postgres";
import { start } from "workflow/api";
import { setWorld } from "workflow/runtime";
setWorld(createWorld());
const order = { workflowId: "workflow//./orders//order" };
const [live, cancelled] = [await start(order, []), await start(order, [])];
await cancelled.cancel();
console.log(live.runId, cancelled.runId);
process.exit();
"""


def awkward_runs(stage: Scene) -> None:
    """On a server that is not on UTC, where the engine's times are in two zones."""
    url = stage.postgres()
    stage.sql(url, "ALTER DATABASE postgres SET timezone = 'Asia/Tokyo'")
    app = MADE["App"](stage, url)
    operator, ids, cases = Operator(stage, url, f"{MADE['STALL_AFTER']}s"), {}, []
    for run, verdict, words in MADE["play"](stage, url, app):
        story, status = words.split(":")[0], app.call("status", run)
        state = WAITS.get(story, "EXECUTING") if status == "running" else STATES[status]
        # Between two attempts a run is QUEUED, and during one it is EXECUTING.
        state = operator.status(run)["state"] if story == "retrying" else state
        ids[story] = run
        cases.append(Case(story, run, state, verdict))
    operator.compare(cases)

    assert "order 83" in operator.screen(ids["hung"])
    assert "the hook refund-asking" in operator.paste(f"runwatch status --config read.toml {ids['asking']}")
    assert "card declined" in operator.status(ids["failed"])["failure"]

    advice = operator.advice(ids["hung"])
    operator.paste(advice)
    assert operator.shell(advice).returncode != 0, "a command that cancels nothing says so"
    operator.write("cancel", ids["unread"])
    statuses = [app.call("status", ids[story]) for story in ["hung", "unread", "answered"]]
    assert statuses == ["cancelled", "cancelled", "running"], statuses


def other_jobs_in_its_queue(stage: Scene) -> None:
    url = stage.postgres()
    app = MADE["App"](stage, url)
    for _ in range(5):
        app.call("start", "order", "failed")
    app.call("start", "order", "sleeping")
    operator = Operator(stage, url, "10m")
    operator.wait_for("SELECT count(*) FROM workflow.workflow_runs WHERE status = 'failed'", "5")

    def read() -> tuple[bool, list[str]]:
        answer = json.loads(operator.shell("runwatch stalled --config read.toml --json").stdout)
        return answer["complete"], [finding["code"] for finding in answer["findings"]]

    assert read() == (True, ["runs_failing"])
    has_graphile = operator.sql("SELECT to_regclass('graphile_worker.jobs')")
    own_job = (
        "graphile_worker.add_job('mail')"
        if has_graphile
        else """pgboss.create_queue('mail', '{"policy": "standard"}')"""
    )
    operator.sql(f"SELECT {own_job}")
    assert read() == (False, ["runs_failing"])
    operator.paste(f"runwatch map --db {url} > both.toml")
    assert json.loads(operator.shell("runwatch stalled --config both.toml --json").stdout)["complete"]


def is_refused(stage: Scene) -> None:
    link_node_modules(stage)
    url = stage.env["WORKFLOW_POSTGRES_URL"] = stage.postgres()
    stage.run("node", "node_modules/@workflow/world-postgres/bin/setup.js")
    live, cancelled = stage.run("node", "--input-type=module", "--eval", START_TWO_AND_CANCEL_ONE).split()[-2:]
    operator = Operator(stage, url)
    assert operator.shell("runwatch stalled --config read.toml").returncode == 3
    assert "workflow 5" in operator.shell(f"runwatch status --config read.toml {live}").stdout
    assert (operator.status(live)["verdict"], operator.status(cancelled)["state"]) == ("unreadable", "CANCELLED")


prove(*([awkward_runs, other_jobs_in_its_queue] if IS_PROVED else [is_refused]))
