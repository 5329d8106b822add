"""Compares the google-adk preset with ADK's own runner and session services. proof.py shows how to run it.

    pip install google-adk 'sqlalchemy[asyncio]' aiosqlite asyncpg

It has passed on 2.17.1 and on 1.21.0, whose DatabaseSessionService has schema 0. ADK gives a session no state, so the
truth is whether `Runner.run_async` has returned, and what `get_session` then holds.
"""

import asyncio
import os
import sys
import time
from pathlib import Path
from typing import Any

from proof import FIXTURES, Case, Operator, Scene, kill, prove, wait_until

sys.path.append(str(FIXTURES / "google-adk-sqlite"))
import worker

HAS_WORKFLOWS = hasattr(worker.adk, "Workflow")
SESSIONS = [name for name in worker.SESSIONS if HAS_WORKFLOWS or "workflow" not in name]
VERDICTS = {"EXECUTING": "stalled", "BLOCKED": "waiting"}

# Where the stored events hide the truth, as docs/engines.md lists it. A resumable app records both.
LIMITS = {"sequence_hung": "SUCCEEDED", "workflow_no_output": "EXECUTING"}


def state_after_return(events: list[Any]) -> str:
    if events[-1].actions.rewind_before_invocation_id:
        return "CANCELLED"
    events = [event for event in events if event.content or event.error_code or getattr(event, "output", None)]
    if events[-1].error_code:
        return "FAILED"
    unanswered: set[str] = set()
    for event in events:
        unanswered |= event.long_running_tool_ids or set()
        if event.author == "user":
            answers = {response.id for response in event.get_function_responses()}
            unanswered = unanswered - answers if answers else set()
    if unanswered:
        return "BLOCKED"
    # ADK 1 stores no event for an exception, so its session looks as if it hung.
    return "SUCCEEDED" if events[-1].is_final_response() and events[-1].author != "user" else "EXECUTING"


async def true_cases(stage: Scene, store: str) -> list[Case]:
    service, cases = worker.service(store), []
    for name in SESSIONS:
        session = await service.get_session(**worker.OWNER, session_id=name)
        is_hung = stage.has_file(f"{name}.hangs")
        state = LIMITS.get(name) or ("EXECUTING" if is_hung else state_after_return(session.events))
        verdict = "looping" if name == "looping" else VERDICTS.get(state, "done")
        cases.append(Case(name, f"shop/ann/{name}", state, verdict))
    await close(service)
    return cases


def compare(stage: Scene, database: str | Path, store: str, zone: str) -> None:
    operator = Operator(stage, database)
    process = stage.start(sys.executable, worker.__file__, store, *SESSIONS, TZ=zone)
    for name in SESSIONS:
        wait_until(
            f"{name} hangs or has returned", lambda name=name: stage.has_file(f"{name}.hangs", f"{name}.returned")
        )
    operator.screen("shop/ann/many_orders")
    kill(process)
    operator.compare(asyncio.run(true_cases(stage, store)))
    for name, *texts in [
        ("tool_hung", "Where is order 81?", "ship"),
        ("confirming", "confirm refund"),
        ("ticket_open", "the result of ask_manager"),
        ("reply_blocked", "SAFETY: The reply was blocked"),
        *([("workflow_asking", "Which address?")] if HAS_WORKFLOWS else []),
    ]:
        screen = operator.paste(f"runwatch status --config read.toml shop/ann/{name}")
        assert all(text in screen for text in texts), texts
    follow_advice(operator, store, zone)


def follow_advice(operator: Operator, store: str, zone: str) -> None:
    """ADK has no command, so this checks what the advice says: a new message starts a new turn."""
    assert "new message" in " ".join(operator.screen("shop/ann/tool_hung").split())

    async def write_again() -> None:
        service = worker.service(store)
        runner = worker.Runner(app_name="shop", agent=worker.agent("Shipped."), session_service=service)
        await worker.write(runner, await service.get_session(**worker.OWNER, session_id="tool_hung"))
        await close(service)

    os.environ["TZ"] = zone
    time.tzset()
    asyncio.run(write_again())
    assert operator.status("shop/ann/tool_hung")["state"] == "SUCCEEDED"


async def close(service: Any) -> None:
    if hasattr(service, "db_engine"):
        await service.db_engine.dispose()


def sqlite(stage: Scene) -> None:
    file = stage.folder / "sessions.db"
    compare(stage, file, f"sqlite+aiosqlite:///{file}", "Asia/Tokyo")


def sqlite_service(stage: Scene) -> None:
    file = stage.folder / "sessions.db"
    compare(stage, file, str(file), "America/New_York")


def postgres(stage: Scene) -> None:
    url = stage.postgres()
    compare(stage, url, url.replace("postgresql:", "postgresql+asyncpg:"), "UTC")


if __name__ == "__main__":
    prove(sqlite, sqlite_service, postgres)
