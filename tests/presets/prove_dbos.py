"""Proves the dbos preset, and every write and printed command, on real workers. proof.py says how to run it.

    pip install dbos
    npm install --prefix SOMEWHERE @dbos-inc/dbos-sdk && export NODE_MODULES=SOMEWHERE/node_modules

It has passed on DBOS for Python 3.9.0 and 2.7.0, on SQLite and PostgreSQL, and for TypeScript 5.3.0 and 4.5.13.
"""

import inspect
import json
import shutil
import sys
import time

from dbos import DBOS, DBOSClient
from dbos_shop import Shop, killed_between_charging_and_shipping
from proof import (
    FIXTURES,
    Case,
    Operator,
    Scene,
    kill,
    link_node_modules,
    prove,
    wait_until,
)

STATES = {"PENDING": "EXECUTING", "ENQUEUED": "QUEUED", "SUCCESS": "SUCCEEDED", "ERROR": "FAILED"}
VERDICTS = {
    "ok": ["healthy", "quiet", "child", "sleeping", "receiving", "awaiting_event"],
    "stalled": ["hung", "received", "queue_head", "retrying"],
    "waiting": ["parent"],
    "looping": ["looping"],
    "queued": ["queued"],
    "done": ["finished", "failed"],
}
LIST_IN_TYPESCRIPT = """
import { DBOSClient } from "@dbos-inc/dbos-sdk";
const client = await DBOSClient.create({ systemDatabaseUrl: process.argv[1] });
const all = await client.listWorkflows({});
console.log(JSON.stringify(Object.fromEntries(all.map((it) => [it.workflowID, it.status]))));
process.exit(0);
"""


def reads(stage: Scene, kind: str) -> None:
    database = stage.folder / "dbos.sqlite" if kind == "sqlite" else stage.postgres()
    url = f"sqlite:///{database}" if kind == "sqlite" else str(database)
    operator = Operator(stage, database, stall_after="20s")
    if kind == "typescript":
        link_node_modules(stage)
        stage.start("node", shutil.copy(FIXTURES / "dbos-typescript/worker.mjs", stage.folder), url, "main")
    else:
        stage.start(sys.executable, FIXTURES / "dbos-sqlite/worker.py", url, "main")
    wait_until("a message is received", (stage.folder / "received.hangs").exists)
    time.sleep(20)
    for run, verdict in [("received", "stalled"), ("looping", "looping")]:
        wait_until(f"{run} is {verdict}", lambda run=run, verdict=verdict: operator.status(run)["verdict"] == verdict)

    def engines_states() -> dict[str, str]:
        if kind == "typescript":
            listed = stage.run("node", "--input-type=module", "-e", LIST_IN_TYPESCRIPT, url)
            return dict(json.loads(listed.splitlines()[-1]))
        return {it.workflow_id: it.status for it in DBOSClient(system_database_url=url).list_workflows()}

    states = engines_states()
    operator.compare(Case(run, run, STATES[states[run]], it) for it, runs in VERDICTS.items() for run in runs)
    assert "429 rate limited" in operator.status("failed")["failure"]
    assert "message" in json.dumps(operator.status("receiving")["question"])
    assert operator.status("sleeping")["wakes_at"] and not operator.status("hung")["question"]

    # Both packages have a `dbos` command, and each fits only its own tables.
    if kind == "typescript":
        stage.env["PATH"] = f"{stage.folder}/node_modules/.bin:{stage.env['PATH']}"
    operator.paste(operator.advice("hung"))
    operator.write("cancel", "received")
    assert engines_states() == states | {"hung": "CANCELLED", "received": "CANCELLED"}


def step_numbers(shop: Shop, kind: str) -> None:
    """Each workflow is cut off in its charge, which has another number in each."""
    has_durable_retries = kind != "typescript" and "durable_retries" in inspect.signature(DBOS.step).parameters
    # Python 2.7 does not record a step that begins while another is running.
    records_side_by_side = kind == "typescript" or has_durable_retries
    alone = ["charges_first", "approved", "polls", "sleeps", "has_child"]
    with_peer = ["side_by_side"] * records_side_by_side + ["durable"] * has_durable_retries
    peers = shop.work(*(f"{name}/{name}-peer" for name in with_peer), "unapproved/unapproved")
    for name in with_peer:
        shop.assert_done_once(f"{name}-peer")
    wait_until("its wait is stored", lambda: shop.run("unapproved")["question"])
    kill(peers)
    shop.kill_while_charging(*(f"{it}/{it}" for it in alone + with_peer + ["new_durable"] * has_durable_retries))
    worker = shop.work()
    for name in alone + with_peer:
        command = shop.revoke_and_find_command(name)
        assert ("NAME" in command) == (name in alone)
        shop.paste(shop.with_receipt(command, name).replace("NAME", "charge"))
    for name in alone + with_peer:
        shop.assert_done_once(name)
    if has_durable_retries:
        command = shop.with_receipt(shop.revoke_and_find_command("new_durable"), "new_durable")
        shop.refused(command.replace("NAME", "charge"), "twice its max_attempts,")
        shop.paste(command.replace("NAME", "charge --step-number 6"))
        shop.assert_done_once("new_durable")

    # A step recorded behind a wait would be skipped without ever having happened.
    shop.paste("runwatch lease revoke unapproved --force --reason drill --yes")
    record = "runwatch reconcile unapproved --outcome applied --step charge --result null --reason drill --yes"
    shop.refused(record, "in a sleep or a wait")
    kill(worker)


def failures(shop: Shop) -> None:
    down = {"down-1": "plain", "down-2": "plain", "parent": "delegates", "refunded": "refunds"}
    for name in [*(f"{order}.down" for order in down), "timed-out.timeout"]:
        shop.file(name).touch()
    worker = shop.work(*(f"{workflow}/{order}" for order, workflow in down.items()), "plain/timed-out")
    for order in [*down, "timed-out"]:
        shop.wait_until_it_is(order, "state", "FAILED")
    for order in down:
        shop.file(f"{order}.down").unlink()

    # The charge raised an error, and had gone through all the same.
    record = "runwatch reconcile timed-out --outcome applied --step charge --result JSON --reason drill --yes"
    shop.paste(shop.with_receipt(record, "timed-out") + " --then pause")
    shop.paste(shop.offered("runwatch status timed-out", "resume"))
    shop.assert_done_once("timed-out")

    shop.refused("runwatch retry parent --reason drill --yes", "retry that workflow first")
    shop.refused("runwatch retry refunded --reason drill --yes", "took more steps after ship failed")
    for _ in range(3):
        shop.shell("runwatch retry --since 2h --reason drill --yes")
    for order in ["down-1", "down-2", "parent"]:
        shop.assert_done_once(order)
    assert "already retried" in shop.paste("runwatch retry down-1 --reason drill --yes")
    assert shop.log("refunded") == ["charged", "refunded"]
    kill(worker)


def deploy(shop: Shop) -> None:
    """The only worker has a newer version than the workflow, until the operator moves that."""
    shop.kill_while_charging("plain/old")
    time.sleep(1)
    shop.work("plain/new", version="v2")
    shop.assert_done_once("new")
    move = shop.offered(shop.with_receipt(shop.revoke_and_find_command("old"), "old"), "--app-version v2")
    time.sleep(3)
    assert shop.run("old")["state"] == "QUEUED"
    shop.paste(move)
    shop.assert_done_once("old")


def writes(stage: Scene, kind: str) -> None:
    shop = Shop(stage, kind)
    killed_between_charging_and_shipping(shop)
    step_numbers(shop, kind)
    failures(shop)
    deploy(shop)


def reads_sqlite(stage: Scene) -> None:
    reads(stage, "sqlite")


def reads_postgres(stage: Scene) -> None:
    reads(stage, "postgres")


def reads_typescript(stage: Scene) -> None:
    reads(stage, "typescript")


def writes_sqlite(stage: Scene) -> None:
    writes(stage, "sqlite")


def writes_postgres(stage: Scene) -> None:
    writes(stage, "postgres")


def writes_typescript(stage: Scene) -> None:
    writes(stage, "typescript")


if __name__ == "__main__":
    prove(reads_sqlite, reads_postgres, reads_typescript, writes_sqlite, writes_postgres, writes_typescript)
