"""Compares the langgraph preset with `get_state()`, on the SQLite and PostgreSQL savers. proof.py shows how to run it.

    pip install langgraph langgraph-checkpoint-sqlite langgraph-checkpoint-postgres 'psycopg[binary]' pycryptodome

It has passed on LangGraph 1.3.6 (savers 3.2.0 and 3.3.1) and 1.0.5 (savers 3.0.1 and 3.0.2), which also needs
langgraph-prebuilt==1.0.5. Each thread runs three times: plainly, through an EncryptedSerializer, and with
durability="exit".
"""

import sys
from pathlib import Path
from typing import Any

from proof import FIXTURES, Case, Operator, Scene, kill, prove, wait_until

sys.path.append(str(FIXTURES / "langgraph-sqlite"))
import worker

ENDLESS = ["healthy", "looping", "by_id", "retrying"]
THREADS = [
    name + mode
    for name in worker.THREADS
    for mode in ["", "+aes", "+exit"]
    # A scripted model serves one thread, and durability="exit" leaves no checkpoint to replay.
    if name not in ENDLESS and not (mode and name == "tool_hung") and not (mode == "+exit" and "replay" in name)
]
VERDICTS = {"EXECUTING": "stalled", "BLOCKED": "waiting", "FAILED": "done", "SUCCEEDED": "done"}
REFUSED = ("next node encrypted", "unreadable")

# These hang, and only an encrypted value could show that their interrupt is over. get_state() reports it too.
STILL_ASKING = ["answered_twice_hung+aes", "entrypoint_by_id_hung+aes"]


def state_by_api(snapshot: Any) -> str:
    asking = [task for task in snapshot.tasks if task.interrupts and not task.result]
    if any(task.error for task in snapshot.tasks):
        return "FAILED"
    return "BLOCKED" if asking else "EXECUTING" if snapshot.tasks else "SUCCEEDED"


def true_state(stage: Scene, thread: str, snapshot: Any) -> str:
    """get_state() reports an interrupt or error that is over, and misses a Command(goto), so the worker outranks it."""
    if thread.startswith("retried_waiting"):
        return "BLOCKED"
    stores_nothing = thread.endswith("+exit") or "replay" in thread and snapshot.metadata["source"] != "fork"
    is_hung = stage.has_file(f"{thread}.hangs")
    return "EXECUTING" if is_hung and not stores_nothing and thread not in STILL_ASKING else state_by_api(snapshot)


def limits_on_sqlite(operator: Operator) -> dict[str, tuple[Any, str]]:
    """What runwatch says where SQLite's saver hides the truth, as docs/engines.md lists it. None of it is a success."""
    has_task_path = "task_path" in operator.sql("PRAGMA table_info(writes)")
    limits = {"cleared+aes": REFUSED, "edited_half_join+aes": ("EXECUTING", "stalled")}
    limits["asked_beside_hung+aes"] = ("BLOCKED", "waiting")
    if has_task_path:
        return limits | {"replay_of_end+aes": REFUSED}
    limits |= {f"{name}+aes": REFUSED for name in worker.THREADS if "deferred" in name}
    return limits | {f"entrypoint_caught_hung{mode}": ("FAILED", "done") for mode in ["", "+aes"]}


def compare(stage: Scene, database: str | Path) -> None:
    operator = Operator(stage, database)
    process = stage.start(sys.executable, worker.__file__, database, *THREADS)
    for thread in THREADS:
        wait_until(
            f"{thread} hangs or has returned",
            lambda thread=thread: stage.has_file(f"{thread}.hangs", f"{thread}.returned"),
        )
    operator.screen("tool_hung")
    kill(process)
    limits = limits_on_sqlite(operator) if isinstance(database, Path) else {"edited_half_join+aes": REFUSED}
    cases = []
    with worker.savers(str(database)) as savers:
        for thread in THREADS:
            snapshot = worker.build(thread, *savers).get_state(worker.config_of(thread))
            if snapshot.created_at:  # With durability="exit", a first turn that hangs stores nothing.
                state = true_state(stage, thread, snapshot)
                cases.append(Case(thread, thread, *limits.get(thread, (state, VERDICTS[state]))))
    operator.compare(cases)
    read_screens(operator)
    follow_advice(operator)


def read_screens(operator: Operator) -> None:
    for thread, *texts in [
        ("waiting", "go on?", "order 81"),
        ("inner_asked_again", "refund", "42"),
        ("failed", "RuntimeError: 429 rate limited"),
        ("failed+aes", "(encrypted)"),
        ("second_turn_hung", "order 82", "work"),
        ("tool_hung", "tools", "search", "page"),
        ("entrypoint_hung", "order 81"),
    ]:
        screen = operator.paste(f"runwatch status --config read.toml {thread}")
        assert all(text in screen for text in texts), texts
    assert "go on?" not in operator.paste("runwatch status --config read.toml one_of_two_answered")
    nodes = [operator.status(thread)["current_tool"] for thread in ["send_hung", "join_hung", "deferred_hung"]]
    assert nodes == ["work", "c", "last"], nodes


def follow_advice(operator: Operator) -> None:
    """LangGraph has no command, so this checks what the advice says: None runs the node, and passes an approval."""
    for thread in ["killed", "interrupt_before"]:
        screen = operator.screen(thread)
        assert screen.index("approval") < screen.index("invoke")
        script = f"""
import worker
with worker.savers({str(operator.database)!r}) as savers:
    worker.go_on(worker.build({thread!r}, *savers), worker.config_of({thread!r}))"""
        operator.stage.run(sys.executable, "-Bc", script, PYTHONPATH=str(Path(worker.__file__).parent))
        assert operator.status(thread)["state"] == "SUCCEEDED"


def sqlite(stage: Scene) -> None:
    compare(stage, stage.folder / "checkpoints.sqlite")


def postgres(stage: Scene) -> None:
    compare(stage, stage.postgres())


if __name__ == "__main__":
    prove(sqlite, postgres)
