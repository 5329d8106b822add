"""Proves the `procrastinate` preset against real workers, in about a minute. proof.py says how to run it.

    pip install procrastinate 'psycopg[binary]'

It has passed on 3.10.0, 3.6.0 and 2.15.1. On version 2, runwatch only reads, and `recipes` checks that it refuses to write.
"""

import json
import os
import sys
import time
from importlib.metadata import version
from typing import Any

import procrastinate
from proof import FIXTURES, Case, Operator, Scene, kill, prove, wait_until

IS_VERSION_2 = version("procrastinate").startswith("2.")
STATES = {
    "todo": "QUEUED",
    "doing": "EXECUTING",
    "aborting": "EXECUTING",
    "succeeded": "SUCCEEDED",
    "failed": "FAILED",
    "cancelled": "CANCELLED",
    "aborted": "CANCELLED",
}


class Engine:
    """A database with Procrastinate's schema, its API, and the workers of tests/fixtures/engines/procrastinate."""

    def __init__(self, stage: Scene) -> None:
        self.stage, self.url = stage, stage.postgres()
        path = os.pathsep.join([str(FIXTURES / "procrastinate"), os.environ.get("PYTHONPATH", "")])
        stage.env |= {"DATABASE_URL": self.url, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        self.app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=self.url))
        stage.stack.enter_context(self.app.open())
        self.app.schema_manager.apply_schema()
        self.jobs = self.app.job_manager

    def defer(self, task: str, args: dict[str, Any] | None = None, **options: Any) -> int:
        return int(self.app.configure_task(task, **{"queue": "default"} | options).defer(**args or {}))

    def worker(self, queue: str = "default") -> Any:
        polling = ["--timeout", 0.5] if IS_VERSION_2 else ["--fetch-job-polling-interval", 0.5]
        cli = [sys.executable, "-m", "procrastinate", "--app", "jobs.app", "--log-format", "%(levelname)s"]
        return self.stage.start(*cli, "worker", "--queues", queue, "--concurrency", 8, *polling)

    def status(self, job: int) -> str:
        return str(self.jobs.get_job_status(job).value)

    def wait_for(self, job: int, status: str) -> None:
        wait_until(f"job {job} is {status}", lambda: self.status(job) == status, 30)

    def case(self, story: str, job: int, verdict: str) -> Case:
        return Case(story, job, STATES[self.status(job)], verdict)

    def charges(self, order: str) -> int:
        bank = self.stage.folder / "bank"
        return bank.read_text().split().count(order) if bank.exists() else 0


def ask(operator: Operator, *arguments: object) -> Any:
    return json.loads(operator.stage.run("runwatch", *arguments, "--config", "read.toml", "--json"))


def account(operator: Operator, job: int) -> list[str]:
    operator.paste(f"runwatch history {job} --config read.toml")
    events = ask(operator, "history", job)["events"]
    return [event.get("kind") or event["action"] for event in events]


def verdicts(stage: Scene) -> None:
    """Compares each awkward job with the API, and later asks `--at` about that same moment."""
    engine = Engine(stage)
    operator = Operator(stage, engine.url, stall_after="3s")
    killed, doomed = engine.defer("export_report", queue="doomed"), engine.worker("doomed")
    engine.worker()
    engine.wait_for(killed, "doing")
    kill(doomed)
    if not IS_VERSION_2:
        # A worker that starts does this to those that have been silent for 30 s.
        operator.sql(
            f"DELETE FROM procrastinate_workers WHERE id = (SELECT worker_id FROM procrastinate_jobs WHERE id = {killed})"
        )

    hung = engine.defer("export_report", lock="reports")
    locked_out = engine.defer("send_receipt", lock="reports")
    deaf = engine.defer("ship", {"order": "A-17"})
    finished, failed = engine.defer("send_receipt"), engine.defer("charge_card")
    retrying = engine.defer("call_tool")
    tomorrow = engine.defer("send_receipt", schedule_in={"days": 1})
    unserved, cancelled = (engine.defer("send_receipt", queue="unserved") for _ in range(2))
    engine.jobs.cancel_job_by_id(cancelled, abort=True)
    engine.wait_for(deaf, "doing")
    engine.jobs.cancel_job_by_id(deaf, abort=True)
    operator.wait_for(f"SELECT status, attempts FROM procrastinate_jobs WHERE id = {retrying}", "todo|6")
    wait_until("the last job is stalled", lambda: operator.status(deaf)["verdict"] == "stalled")

    cases = [
        engine.case("its worker was killed", killed, "stalled" if IS_VERSION_2 else "dead"),
        engine.case("hangs, and holds a lock", hung, "stalled"),
        engine.case("waits for that lock", locked_out, "queued"),
        engine.case("hangs, and ignores a request to abort", deaf, "stalled"),
        engine.case("succeeded", finished, "done"),
        engine.case("raised", failed, "done"),
        engine.case("failed six times, and backs off", retrying, "churning"),
        engine.case("is due tomorrow", tomorrow, "queued"),
        engine.case("has no worker", unserved, "queued"),
        engine.case("was cancelled in its queue", cancelled, "done"),
    ]
    operator.compare(cases)
    listed = json.loads(operator.shell("runwatch stalled --config read.toml --json").stdout)["runs"]
    assert {run["run_id"] for run in listed} == {str(job) for job in (killed, hung, deaf, retrying)}
    assert operator.status(deaf)["input"] == {"order": "A-17"}
    operator.paste(f"runwatch status {deaf} --config read.toml")

    moment = int(time.time() * 1000)
    (stage.folder / "A-17.may-ship").touch()
    finish = "procrastinate_finish_job" + ("" if IS_VERSION_2 else "_v1")
    for job in (killed, hung):
        operator.sql(f"SELECT {finish}({job}, 'failed', false)")
    for job in (retrying, tomorrow, unserved):
        engine.jobs.cancel_job_by_id(job)
    engine.wait_for(locked_out, "succeeded")
    wait_until("the job ends", lambda: STATES[engine.status(deaf)] != "EXECUTING")
    for story, job, state, verdict in cases:
        then = ask(operator, "status", job, "--at", moment)["run"]
        # When a worker's row was deleted is not on record. Nor, in version 2, is the end of a job that ignored an abort.
        if not (IS_VERSION_2 and job == deaf):
            assert (then["state"], then["verdict"]) == (state, verdict.replace("dead", "stalled")), (story, then)
    assert account(operator, retrying) == ["created", *["started", "queued"] * 6, "cancelled"]
    assert account(operator, cancelled) == ["created", "cancelled"]
    assert account(operator, failed) == ["created", "started", "failed"]
    account(operator, deaf)


def recipes(stage: Scene) -> None:
    """Follows the runbook with the default configuration, and checks each outcome with the API."""
    engine = Engine(stage)
    operator = Operator(stage, engine.url, stall_after="2s")
    (stage.folder / "app.toml").write_text(f'[sources.app]\ndb = "{engine.url}"\npolicy.stall_after = "2s"')
    stage.env["RUNWATCH_CONFIG"] = "app.toml"

    def do(line: str, code: int = 0) -> str:
        done = operator.shell(f"runwatch {line} --reason drill --yes")
        assert done.returncode == code, (line, done.returncode)
        return done.stdout + done.stderr

    orders = ["again", "paid", "lost", "safe", "slow", "twin", "aborted"]
    job = {order: engine.defer("ship", {"order": order}, queueing_lock=order) for order in orders}
    declined, old = engine.defer("charge_once_open", queue="default"), engine.worker()
    wait_until("all are charged", lambda: all(map(engine.charges, orders)), 30)
    engine.wait_for(declined, "failed")
    operator.screen(str(job["aborted"]))

    do(f"lease extend {job['slow']} --for 1h")
    assert operator.status(job["slow"])["verdict"] == "ok"
    if IS_VERSION_2:
        for line in (
            f"cancel {job['slow']}",
            f"lease revoke {job['safe']} --retry-safe --owner-stopped",
            f"retry {declined}",
        ):
            assert operator.shell(f"runwatch {line} --reason drill --yes").returncode != 0
        assert [engine.status(it) for it in (job["slow"], job["safe"], declined)] == ["doing", "doing", "failed"]
        return

    # A live worker is told to stop a job that is cancelled, and the job's lock is free at once.
    hung = engine.defer("export_report", lock="reports", queue="reports")
    behind = engine.defer("send_receipt", lock="reports", queue="reports")
    engine.worker("reports")
    engine.wait_for(hung, "doing")
    do(f"cancel {hung}")
    engine.wait_for(behind, "succeeded")
    tomorrow = engine.defer("send_receipt", schedule_in={"days": 1})
    do(f"cancel {tomorrow}")
    assert [engine.status(hung), engine.status(tomorrow)] == ["aborted", "cancelled"]

    for order in ("again", "paid", "lost"):
        do(f"lease revoke {job[order]}")
    operator.paste(f"runwatch status {job['again']}")
    assert "again" in operator.shell(f"runwatch reconcile {job['again']}").stdout
    do(f"reconcile {job['again']} --outcome not-applied", 6)
    kill(old)
    do(f"reconcile {job['again']} --outcome not-applied --owner-stopped")
    do(f"reconcile {job['paid']} --outcome applied --then succeed")
    do(f"reconcile {job['lost']} --outcome applied --then fail")
    do(f"lease revoke {job['safe']} --retry-safe --owner-stopped")

    # Procrastinate queues neither a job whose queueing lock another holds, nor one that was asked to abort.
    engine.defer("send_receipt", queueing_lock="twin", queue="unserved")
    engine.jobs.cancel_job_by_id(job["aborted"], abort=True)
    for order in ("twin", "aborted"):
        do(f"lease revoke {job[order]} --retry-safe --owner-stopped", 6)
        assert engine.status(job[order]) == "doing"
        do(f"cancel {job[order]}")

    (stage.folder / "bank-is-open").touch()
    # The job that was failed after it had charged is refused, and the other is retried.
    do("retry --queue default --since 2h", 6)
    do(f"retry {declined}")
    assert (
        operator.sql(f"SELECT count(*) FROM procrastinate_events WHERE job_id = {declined} AND type = 'retried'") == "1"
    )
    assert operator.status(declined)["verdict"] == "queued"
    for order in orders:
        (stage.folder / f"{order}.may-ship").touch()
    engine.worker()
    for it in (job["again"], job["safe"], declined):
        engine.wait_for(it, "succeeded")
    assert [engine.status(job[order]) for order in ("paid", "lost")] == ["succeeded", "failed"]
    assert [engine.charges(order) for order in ("again", "safe", "paid", "lost")] == [2, 2, 1, 1]
    assert account(operator, job["again"])[-3:] == ["reconcile", "started", "succeeded"]
    assert account(operator, declined) == ["created", "started", "failed", "retry", "started", "succeeded"]
    assert account(operator, hung) == ["created", "started", "cancel"]
    operator.paste("runwatch history --since 1h -o markdown")


if __name__ == "__main__":
    prove(verdicts, recipes)
