"""Proves the preset `graphile-worker` against the real engine. proof.py says how to run it.

Needs Node 24, and PostgreSQL's server and client programs. It has passed with each of these in $NODE_MODULES:

    npm install --prefix SOMEWHERE graphile-worker@0.18.0
    npm install --prefix SOMEWHERE graphile-worker@0.17.3
    npm install --prefix SOMEWHERE graphile-worker@0.16.6
"""

import json
import shutil
import time

from proof import (
    FIXTURES,
    REQUEUE,
    Case,
    Operator,
    Scene,
    kill,
    link_node_modules,
    prove,
)

SCHEMA = '"Background"'


def set_up(stage: Scene, stall_after: str = "1s") -> Operator:
    link_node_modules(stage)
    url = stage.postgres()
    stage.env |= {"DATABASE_URL": url, "GRAPHILE_WORKER_SCHEMA": "Background", "NO_LOG_SUCCESS": "1"}
    shutil.copy(FIXTURES / "graphile-worker/jobs.mjs", stage.folder)
    stage.run("graphile-worker", "--schema-only")
    return Operator(stage, url, stall_after)


def add(operator: Operator, task: str, *options: str) -> str:
    arguments = ", ".join([f"'{task}'", """'{"order": 81}'""", *options])
    return operator.sql(f"SELECT id FROM {SCHEMA}.add_job({arguments})")


def wait_for(operator: Operator, job: str, condition: str) -> None:
    operator.wait_for(f"SELECT {condition} FROM {SCHEMA}.jobs WHERE id = {job}", "t")


def awkward_jobs(stage: Scene) -> None:
    """The engine's API for reading is its view `jobs`. A role with only USAGE and SELECT must get the same answers."""
    operator = set_up(stage, "3s")
    last = add(operator, "export_orders", "max_attempts => 1")
    victim = stage.start("node", "jobs.mjs", "export_orders")
    wait_for(operator, last, "locked_at IS NOT NULL")
    kill(victim)
    operator.sql(f"SELECT {SCHEMA}.force_unlock_workers(ARRAY[locked_by]) FROM {SCHEMA}.jobs WHERE id = {last}")

    retried = add(operator, "build_report", "job_key => 'retried'")
    # As a failed first attempt leaves it.
    operator.sql(f"UPDATE {SCHEMA}._private_jobs SET attempts = 1, last_error = 'timed out' WHERE id = {retried}")
    hung, readded = add(operator, "build_report"), add(operator, "build_report", "job_key => 'readded'")
    failed = add(operator, "charge_card", "max_attempts => 1")
    stage.start("node", "jobs.mjs", "build_report", "charge_card")
    wait_for(operator, readded, "locked_at IS NOT NULL")
    wait_for(operator, failed, "last_error IS NOT NULL")
    successors = [add(operator, "later", f"job_key => '{key}'") for key in ["readded", "retried"]]
    replaced = add(operator, "resize_image", "job_key => 'replaced'")
    time.sleep(4)
    assert add(operator, "resize_image", "job_key => 'replaced'") == replaced

    stories = {
        hung: ("hung", "stalled"),
        readded: ("its key was added again while it ran", "stalled"),
        retried: ("its key was added again during its second attempt", "stalled"),
        successors[0]: ("added while its key ran", "queued"),
        successors[1]: ("added while its key was retried", "queued"),
        replaced: ("replaced while it waited", "queued"),
        failed: ("threw on its only attempt", "done"),
        last: ("unlocked on its last attempt", "done"),
    }

    def state(job: str) -> str:
        row = json.loads(operator.sql(f"SELECT to_json(jobs) FROM {SCHEMA}.jobs WHERE id = {job}"))
        return "EXECUTING" if row["locked_by"] else "QUEUED" if row["attempts"] < row["max_attempts"] else "FAILED"

    cases = [Case(story, job, state(job), verdict) for job, (story, verdict) in stories.items()]
    operator.compare(cases)
    assert operator.status(hung)["input"] == {"order": 81}
    assert "unlocked" in operator.status(last)["failure"]
    starved = json.loads(operator.shell("runwatch stalled --config read.toml --slots 9 --json").stdout)["findings"]
    assert "resize_image" in json.dumps(starved), "replacing a job does not restart its wait"

    operator.sql(f"CREATE ROLE monitor LOGIN; GRANT USAGE ON SCHEMA {SCHEMA} TO monitor")
    operator.sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA {SCHEMA} TO monitor")
    Operator(stage, str(operator.database).replace("postgres@", "monitor@"), "3s").compare(cases)


def printed_commands(stage: Scene) -> None:
    """Job 1 gets the printed command, 2 gets runwatch's own, 3 is their neighbour, and 4 is on its last attempt."""
    operator = set_up(stage)
    for queue, most in [("a", 25), ("b", 25), ("c", 25), ("d", 1)]:
        add(operator, "build_report", f"queue_name => '{queue}'", f"max_attempts => {most}")
    stage.start("node", "jobs.mjs", "build_report")
    attempts = f"SELECT string_agg(attempts::text, ' ' ORDER BY id) FROM {SCHEMA}.jobs WHERE locked_at IS NOT NULL"
    operator.wait_for(attempts, "1 1 1 1")
    neighbour = f"""SELECT j, q FROM {SCHEMA}._private_jobs j, {SCHEMA}._private_job_queues q
                    WHERE j.id = 3 AND q.id = j.job_queue_id"""
    before, advice = operator.sql(neighbour), operator.advice("1")
    operator.paste(advice)
    operator.write(REQUEUE, "2")
    operator.write("lease revoke", "4")
    operator.paste("runwatch reconcile 4 --outcome applied --then fail --config write.toml --reason drill --yes")
    stage.start("node", "jobs.mjs", "build_report")
    operator.wait_for(attempts, "2 2 1")
    # Pasted again, it must leave the new attempt alone.
    operator.paste(advice)
    assert operator.sql(attempts) == "2 2 1" and operator.sql(neighbour) == before
    assert operator.status("4")["state"] == "FAILED"


def retry(stage: Scene) -> None:
    operator = set_up(stage)
    jobs = [add(operator, "charge_card", "max_attempts => 1") for _ in range(3)]
    worker = stage.start("node", "jobs.mjs", "charge_card")
    operator.wait_for(f"SELECT count(last_error) FROM {SCHEMA}.jobs", "3")
    kill(worker)
    command = operator.retry_command(jobs[0])
    operator.paste(command)
    operator.paste(f"runwatch retry {jobs[1]} --config write.toml --reason drill --yes")
    assert [operator.status(job)["state"] for job in jobs] == ["QUEUED", "QUEUED", "FAILED"]
    assert operator.paste(command).split()[2] == "0", "pasted again, it retries no job"
    stage.start("node", "jobs.mjs", "charge_card")
    operator.wait_for(f"SELECT sum(attempts) FROM {SCHEMA}.jobs", "3")


prove(awkward_jobs, printed_commands, retry)
