"""Proves the preset `pg-boss` against the real engine, in a schema of another name. proof.py says how to run it.

Needs Node 24, and PostgreSQL's server and client programs. It has passed with each of pg-boss 12.40.0, 12.20.0, 12.5.4,
11.1.2 and 10.4.2 in $NODE_MODULES:

    npm install --prefix SOMEWHERE pg-boss@VERSION
"""

import json
import shutil
import time

from proof import FIXTURES, Case, Operator, Scene, link_node_modules, prove

STATES = {"created": "QUEUED", "retry": "QUEUED", "active": "EXECUTING"}
STATES |= {"completed": "SUCCEEDED", "failed": "FAILED", "cancelled": "CANCELLED"}
# Each job has a queue of its own. A name that begins with a dash must not be taken for an option.
JOBS = {
    "finished": ("finish", {}, "done"),
    "-failed": ("decline", {"retryLimit": 0}, "done"),
    "failed-too": ("decline", {"retryLimit": 0}, "done"),
    "failed-neighbour": ("decline", {"retryLimit": 0}, "done"),
    "-hung": ("hang", {}, "stalled"),
    "hung-too": ("hang", {}, "stalled"),
    "hung-neighbour": ("hang", {}, "stalled"),
    "backing-off": ("throttle", {"retryLimit": 3, "retryDelay": 3600}, "queued"),
    "scheduled": ("finish", {"startAfter": 86400}, "queued"),
    "retrying": ("throttle", {"retryLimit": 5, "retryDelay": 0}, "done"),
}


def awkward_jobs_and_printed_commands(stage: Scene) -> None:
    link_node_modules(stage)
    url = stage.postgres()
    operator, env = Operator(stage, url), {"DATABASE_URL": url, "BOSS_SCHEMA": "background"}
    shutil.copy(FIXTURES / "pg-boss/jobs.mjs", stage.folder)

    def boss(command: str, request: object) -> str:
        return stage.run("node", "jobs.mjs", command, json.dumps(request), **env)

    def states(*queues: str) -> list[str]:
        return boss("states", [[queue, ids[queue]] for queue in queues]).split()

    boss("queues", {queue: {} for queue in JOBS})
    requests = [{"name": name, "data": {"act": act}, "options": options} for name, (act, options, _) in JOBS.items()]
    ids = dict(zip(JOBS, boss("send", requests).split(), strict=True))
    stage.start("node", "jobs.mjs", "work", *JOBS, **env)
    operator.wait_for("SELECT count(*) FROM background.job WHERE state = 'failed'", "4")
    time.sleep(2)
    truth = zip(JOBS.items(), states(*JOBS), strict=True)
    operator.compare(Case(queue, ids[queue], STATES[state], verdict) for (queue, (*_, verdict)), state in truth)
    assert operator.status(ids["-hung"])["input"] == {"act": "hang"}
    assert operator.status(ids["-failed"])["failure"] == "Error: card declined"

    advice = operator.advice(ids["-hung"])
    operator.paste(advice)
    operator.write("cancel", ids["hung-too"])
    assert operator.shell(advice).returncode != 0, "a command that cancels nothing says so"
    assert states("-hung", "hung-too", "hung-neighbour") == ["cancelled", "cancelled", "active"]

    # The handler succeeds on the retry.
    operator.sql("""UPDATE background.job SET data = '{"act": "finish"}' WHERE name ~ 'failed' """)
    command = operator.retry_command(ids["-failed"])
    operator.paste(command)
    operator.paste(f"runwatch retry {ids['failed-too']} --config write.toml --reason drill --yes")
    operator.wait_for("SELECT count(*) FROM background.job WHERE state = 'completed'", "3")
    assert operator.shell(command).returncode != 0, "a command that retries nothing says so"
    assert states("-failed", "failed-too", "failed-neighbour") == ["completed", "completed", "failed"]


prove(awkward_jobs_and_printed_commands)
