"""Compares the preset `openclaw` with `openclaw tasks list`, and runs the command that it prints. See proof.py.

    npm install --prefix SOMEWHERE openclaw
    export NODE_MODULES=SOMEWHERE/node_modules

It needs Node 24, and takes about three minutes. It has passed on 2026.9.6, on 2026.3.31, which is the first version
that stores its tasks, and on 2026.3.28, where it checks that runwatch refuses to answer.
"""

import json
import runpy
from typing import Any

from proof import (
    FIXTURES,
    Case,
    Operator,
    Scene,
    kill,
    link_node_modules,
    prove,
    settles,
    wait_until,
)

MADE = runpy.run_path(str(FIXTURES / "openclaw/make.py"))
VERSION = tuple(map(int, json.loads((MADE["PACKAGE"] / "package.json").read_text())["version"].split(".")))
STORES_TASKS = VERSION >= (2026, 3, 31)
IS_RECENT = VERSION >= (2026, 9)
STATES = {"queued": "QUEUED", "running": "EXECUTING", "succeeded": "SUCCEEDED", "cancelled": "CANCELLED"}

# For each task: its status or outcome in the list, its verdict, and what happened to it.
TASKS = {
    "dispatcher": ("succeeded", "done", "spawned the subagents"),
    "finished": ("succeeded", "done", "succeeded"),
    "failed": ("failed" if IS_RECENT else "succeeded", "done", "got 400 from the model"),
    "hung": ("running", "stalled", "gets no answer from the model"),
    "stuck": ("running", "stalled", "is a session's own turn, and hangs too"),
    "streaming": ("running", "stalled", "gets text without end, and uses no tool"),
    "subtask": ("running", "ok" if IS_RECENT else "stalled", "uses a tool every 5 s, which old versions do not count"),
}
if IS_RECENT:
    TASKS |= {
        "parent": ("running", "waiting", "yielded to its subtask"),
        "queued": ("queued", "queued", "waits for the hung task's slot"),
        "retrying": ("running", "stalled", "gets 429 each time"),
        "unfinished": ("blocked", "done", "ended with a promise and no result"),
    }

# With no client that could show it to a person, an approval is denied at once.
APPROVER = """
import { readFileSync, writeFileSync } from "node:fs";
import { GatewayClient } from "openclaw/plugin-sdk/gateway-runtime";
const { port, auth } = JSON.parse(readFileSync(".openclaw/openclaw.json")).gateway;
new GatewayClient({
  url: `ws://127.0.0.1:${port}`, token: auth.token, deviceIdentity: null, clientName: "gateway-client", mode: "backend",
  caps: ["approvals", "exec-approvals"], scopes: ["operator.admin", "operator.approvals"],
  onHelloOk: () => writeFileSync("approver.ready", ""), onConnectError: console.error,
}).start();
setInterval(() => {}, 60_000);
"""


class OpenClaw:
    """A gateway with a scripted model."""

    def __init__(self, stage: Scene) -> None:
        link_node_modules(stage)
        self.stage, database = stage, MADE["prepare"](stage)
        del stage.env["OPENCLAW_SKIP_CRON"]
        file = stage.folder / ".openclaw/openclaw.json"
        config = json.loads(file.read_text())
        config["tools"]["exec"] = {"mode": "ask"}
        if not IS_RECENT:
            database = stage.folder / ".openclaw/tasks/runs.sqlite"
            # An old version refuses keys that it does not know.
            del config["telemetry"], config["memory"], config["tools"], config["models"]["catalogRefresh"]
            config["agents"]["defaults"] |= {"memorySearch": {"enabled": False}}
            if STORES_TASKS:
                config["agents"]["defaults"]["llm"] = {"idleTimeoutSeconds": 0}
            config["agents"]["defaults"]["subagents"]["maxSpawnDepth"] = 2
        file.write_text(json.dumps(config))
        self.operator = Operator(stage, database, stall_after="30s")
        self.gateway = MADE["start_gateway"](stage)

    def turn(self, label: str, act: str) -> None:
        params = {"sessionKey": f"agent:main:{label}", "message": f"{label} act:{act}", "idempotencyKey": label}
        self.stage.run("openclaw", "gateway", "call", "agent", "--timeout", 120_000, "--params", json.dumps(params))

    def tasks(self) -> list[dict[str, Any]]:
        # An old version prints the list on standard error, after its warnings.
        printed = self.stage.run("sh", "-c", "openclaw tasks list --json 2>&1")
        return list(json.JSONDecoder().raw_decode(printed, printed.index("{\n"))[0]["tasks"])

    def wait_for(self, name: str, condition: str = "true") -> str:
        """Gives the task's id once it meets the condition. This polls the database, since the CLI is slow to start."""
        is_named = f"(label = '{name}' OR instr(task, '{name} act:'))"
        query = f"SELECT task_id FROM task_runs WHERE {is_named} AND {condition} LIMIT 1"
        wait_until(f"{name}: {condition}", lambda: self.operator.sql(query), seconds=300)
        return self.operator.sql(query)


def compare_states(openclaw: OpenClaw) -> None:
    openclaw.turn("dispatcher", "dispatch")
    openclaw.wait_for("subtask")
    openclaw.turn("stuck", "hang")
    if IS_RECENT:
        openclaw.turn("entruster", "entrust")
    ids = {}
    for name, (status, *_) in TASKS.items():
        ids[openclaw.wait_for(name, f"'{status}' IN (status, terminal_outcome)")] = name
    settles(lambda: openclaw.operator.status(openclaw.wait_for("stuck"))["verdict"], "stalled")
    cases, tasks = [], openclaw.tasks()
    # An old version lists each subagent twice, and one of the two says succeeded even if it failed.
    failed = {task["runId"] for task in tasks if task["status"] == "failed"}
    for task in tasks:
        status = "blocked" if task.get("terminalOutcome") == "blocked" else task["status"]
        name = ids.pop(task["taskId"], None)
        # The gateway adds turns of its own, such as those that announce a subagent's end.
        other = (status, "stalled" if status == "running" else "done", task.get("label", "is the gateway's own"))
        expected, verdict, story = TASKS[name] if name else other
        assert status == expected, task
        state = "FAILED" if task["runId"] in failed else STATES.get(status, "FAILED")
        cases.append(Case(f"{name or 'another'} {story}", task["taskId"], state, verdict))
    assert not ids
    openclaw.operator.compare_once_settled(cases)


def read_screens(openclaw: OpenClaw) -> None:
    openclaw.operator.assert_shows(openclaw.wait_for("stuck"), "stuck act:hang")
    if IS_RECENT:
        openclaw.operator.assert_shows(openclaw.wait_for("unfinished"), "not a final deliverable")


def run_commands(openclaw: OpenClaw) -> None:
    operator = openclaw.operator
    runs = [openclaw.wait_for(name) for name in ["hung", "stuck", "streaming", "subtask"]]
    if IS_RECENT:
        operator.paste(operator.advice(runs[0]))
        operator.write("cancel", runs[1])
        statuses = {task["taskId"]: task["status"] for task in openclaw.tasks()}
        assert [statuses[run] for run in runs] == 2 * ["cancelled"] + 2 * ["running"]
    else:
        assert "does not support" in operator.shell(f"openclaw tasks cancel {runs[1]} 2>&1").stdout
        assert "openclaw tasks" not in operator.screen(runs[1])


def ask_for_approval(openclaw: OpenClaw) -> None:
    stage, operator = openclaw.stage, openclaw.operator
    stage.start("node", "--input-type=module", "--eval", APPROVER)
    wait_until("the approver connects", (stage.folder / "approver.ready").exists, seconds=100)
    # A turn has the scopes of the command that began it, and those of `gateway call` do not cover approvals.
    stage.start("openclaw", "agent", "--session-key", "agent:main:asker", "--message", "asker act:ask")
    run = openclaw.wait_for("asker")
    settles(lambda: operator.status(run)["state"], "BLOCKED")
    operator.assert_shows(run, "approval of date")
    approval = operator.sql("SELECT approval_id FROM operator_approvals WHERE status = 'pending'")
    assert approval in stage.run("openclaw", "approvals", "pending", "--json")
    stage.run("openclaw", "approvals", "resolve", approval, "allow-once")
    settles(lambda: operator.status(run)["state"], "SUCCEEDED")


def stop_services(openclaw: OpenClaw) -> None:
    operator, names = openclaw.operator, ["digest", "resting"]
    job = ["--every", "20s", "--session", "isolated", "--message", "act:finish", "--no-deliver"]
    openclaw.stage.run("openclaw", "cron", "add", "--name", "resting", "--disabled", *job)
    openclaw.stage.run("openclaw", "cron", "add", "--name", "digest", *job)
    openclaw.wait_for("digest", "status = 'succeeded'")
    assert operator.named_in("queue_silent", names) == []
    kill(openclaw.gateway)
    settles(lambda: operator.named_in("queue_silent", names), ["digest"])


def is_refused(openclaw: OpenClaw) -> None:
    openclaw.stage.run("openclaw", "agent", "--agent", "main", "--message", "act:finish")
    home = openclaw.stage.folder / ".openclaw"
    for file in [home / "tasks/runs.sqlite", home / "state/openclaw.sqlite", *home.rglob("*.sqlite")]:
        assert openclaw.operator.shell(f"runwatch stalled --db {file}").returncode == 3


def sqlite(stage: Scene) -> None:
    openclaw = OpenClaw(stage)
    steps = [compare_states, read_screens, run_commands] if STORES_TASKS else [is_refused]
    for step in steps + IS_RECENT * [ask_for_approval, stop_services]:
        step(openclaw)


if __name__ == "__main__":
    prove(sqlite)
