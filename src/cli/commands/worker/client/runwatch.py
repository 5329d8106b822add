"""A runwatch worker. It needs Python 3.9, and the `runwatch` program on PATH.

    with runwatch.Worker("python-1", db="runs.db") as worker:
        for lease in worker.leases():
            with lease:
                lease.progress({"page": 1})
                receipt = lease.once("charge", charge)

A method that returns has committed its write. `Worker` may be shared between threads, and `AsyncWorker` is the same
for asyncio. Beats come from a child process, so they go on while Python is busy, and end when Python does.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import subprocess
import threading
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from typing import Self

T = TypeVar("T")

_OUTCOME_PATIENCE = 30.0
_encode = json.JSONEncoder(allow_nan=False).encode


class Error(Exception):
    """runwatch refused a command. `code` is the one in its JSON errors."""

    def __init__(self, message: str, code: str = "refused") -> None:
        super().__init__(message)
        self.code = code


class LeaseLost(Error):
    """The run was taken away. Stop working on it."""


class Unavailable(Error):
    """The database or the child process failed. The write may or may not have been committed."""


class NotApplied(Exception):
    """Raise it inside an effect that certainly did not happen, so that a later attempt may make it."""

    # It says nothing of an effect around that one.
    _is_spent = False


def _error(reply: dict[str, Any]) -> Error:
    error = reply["error"]
    message = error["message"] + (f" ({error['hint']})" if error.get("hint") else "")
    # A server that could not start answers once, with no exit code.
    is_fault = reply.get("exit", 3) == 3
    kind = LeaseLost if error["code"] == "fenced" else Unavailable if is_fault else Error
    return kind(message, error["code"])


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else f"{max(1, round(seconds * 1000))}ms"


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".replace("\0", " ").encode(errors="replace").decode()[:2000]


class _Server:
    """`runwatch worker serve`. One that has died is started again, though its leases then have no beats."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._count = 0
        _SERVERS.add(self)

    def call(self, command: str, **members: Any) -> dict[str, Any]:
        with self._lock:
            self._count += 1
            line = _encode({"id": self._count, "command": command, **members})
            reply = self._exchange(line.encode() + b"\n")
        if "error" in reply:
            raise _error(reply)
        return reply

    def _send(self, line: bytes) -> bool:
        """False if the child had ended, and so has not read the line."""
        if self._child is None:
            try:
                # In a session of its own, so that Ctrl-C leaves it there to record how the work ended.
                self._child = subprocess.Popen(
                    self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
                )
            except OSError as error:
                raise Unavailable(f"{self._command[0]} could not be started: {error}", "unavailable") from error
        assert self._child.stdin is not None
        try:
            self._child.stdin.write(line)
            self._child.stdin.flush()
        except BrokenPipeError:
            return False
        return True

    def _exchange(self, line: bytes) -> dict[str, Any]:
        was_started = self._child is not None
        if not self._send(line) and was_started:
            self.close()
            self._send(line)
        assert self._child is not None and self._child.stdout is not None
        for answer in self._child.stdout:
            if answer.endswith(b"\n"):
                reply: dict[str, Any] = json.loads(answer.decode())
                # An earlier call may have been interrupted before it read its answer.
                if reply.get("id") in (self._count, None):
                    return reply
        self.close()
        raise Unavailable("runwatch ended before it answered", "outcome_unknown")

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.communicate()

    def leave_to_parent(self) -> None:
        """A forked child must not keep the pipe open, or the beats would outlive the worker."""
        child, self._child, self._lock = self._child, None, threading.Lock()
        if child is not None and child.stdin is not None and not child.stdin.closed:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), child.stdin.fileno(), inheritable=False)


_SERVERS: weakref.WeakSet[_Server] = weakref.WeakSet()


def _after_fork() -> None:
    for server in _SERVERS:
        server.leave_to_parent()


os.register_at_fork(after_in_child=_after_fork)


class Effect:
    """Act only if `skip` is false, and then set `result`. If it is true, `result` is what the first attempt set."""

    def __init__(self, lease: Lease, key: str, detail: Any) -> None:
        self._lease, self._key, self._detail = lease, key, detail
        self.skip = True
        self.result: Any = None
        self.idempotency_key = f"{lease.first_run_id}/{key}"

    def __enter__(self) -> Self:
        reply = self._lease._call("effect begin", key=self._key, detail=self._detail)
        self.skip, self.result, self._try = reply["skip"], reply["result"], {"try": reply.get("try")}
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        """Any exception but NotApplied leaves it open for `runwatch reconcile`: the call may have been delivered."""
        if self.skip:
            return
        if isinstance(error, NotApplied) and not error._is_spent:
            error._is_spent = True
            self._end("not-applied", None)
        elif error is None:
            try:
                self._end("applied", self.result)
            except (TypeError, ValueError, Error) as failure:
                # A result that cannot be stored must not cost the outcome.
                if not isinstance(failure, Error) or failure.code == "usage":
                    self._end("applied", None)
                raise

    def _end(self, outcome: str, result: Any) -> None:
        # An outcome that is lost costs a person a search, so it is worth waiting out a restart for.
        deadline = time.monotonic() + _OUTCOME_PATIENCE
        while True:
            try:
                self._lease._call("effect end", key=self._key, outcome=outcome, result=result, **self._try)
                return
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.25)


class Lease:
    """One claim of one run. Every method raises LeaseLost once the run has been taken away.

    At the end of a `with`, a run that is still held succeeds, or fails with the exception, which goes on. After
    KeyboardInterrupt, SystemExit or a cancelled task it is requeued if it is retry-safe, and is else UNKNOWN.
    """

    def __init__(self, server: _Server, claim: dict[str, Any]) -> None:
        self._server = server
        self._is_held, self._is_blocked = True, False
        self.run_id: str = claim["run"]["run_id"]
        self.first_run_id: str = claim["first_run_id"]
        self.token: int = claim["token"]
        self.payload: Any = claim["payload"]
        self.answer: Any = claim["answer"]
        self.applied_effects: list[str] = claim["applied_effects"]

    def _call(self, command: str, **members: Any) -> dict[str, Any]:
        try:
            return self._server.call(command, **{"run": self.run_id, "token": self.token, **members})
        except LeaseLost:
            self._is_held = False
            raise

    def _end(self, command: str, **members: Any) -> None:
        self._call(command, **members)
        self._is_held = False

    def check(self) -> None:
        """Raises LeaseLost, or does nothing."""
        self._call("check")

    def progress(
        self, detail: Any = None, *, kind: str = "tool_outcome_confirmed", key: str | None = None, to: str | None = None
    ) -> None:
        """Records confirmed work. The same `detail` again and again is a loop; a `key` is stored only once."""
        self._call("progress", kind=kind, detail=detail, key=key, to=to)

    def step(self, tool: str, *, retry: bool = False, deadline: float | None = None) -> None:
        """Says what it is doing now, and how many seconds that may take. It is never progress."""
        self._call("step", tool=tool, retry=retry, deadline=_duration(deadline))

    def effect(self, key: str, detail: Any = None) -> Effect:
        """A side effect, for a `with`. `key` is the same on every attempt; `detail` helps a person to find it."""
        return Effect(self, key, detail)

    def once(self, key: str, call: Callable[[], Any], detail: Any = None) -> Any:
        """Makes `call` unless an attempt has made it already, and gives its result, which must be JSON."""
        with self.effect(key, detail) as effect:
            if not effect.skip:
                effect.result = call()
                if asyncio.iscoroutine(effect.result):
                    effect.result.close()
                    raise NotApplied("this call is async, and was not made: use AsyncWorker")
        return effect.result

    def subrun(self, run: str | None = None, payload: Any = None, *, queue: str | None = None) -> str:
        """Enqueues a run that this one waits for, and gives its id. With the same id it is safe to repeat."""
        return str(self._call("enqueue", run=run, parent=self.run_id, payload=payload, queue=queue)["run_id"])

    def block(self, reason: str, next_action: str, *, on: str | None = None) -> None:
        """Waits for someone, or for the run `on`, and keeps the lease."""
        self._call("block", reason=reason, next_action=next_action, on=on)
        self._is_blocked = True

    def unblock(self) -> None:
        self._call("unblock")
        self._is_blocked = False

    def ask(self, question: str, next_action: str = "answer with `runwatch resume --answer`") -> None:
        """Gives the run up until `runwatch resume --answer`. Its next claim has `answer`."""
        self._call("block", reason=question, next_action=next_action, needs_answer=True)
        self.release("it waits for an answer")

    def release(self, reason: str, *, retry_in: float | None = None) -> None:
        """Gives the run back, for a try after so many seconds."""
        self._end("release", reason=reason, retry_in=_duration(retry_in))

    def succeed(self, detail: Any = None) -> None:
        self._end("finish", outcome="succeeded", detail=detail)

    def fail(self, detail: Any = None) -> None:
        self._end("finish", outcome="failed", detail=detail)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._is_held:
            return
        if self._is_blocked:
            self.release("its worker left while it was blocked")
        elif error is None:
            try:
                self.succeed()
            except Error as refusal:
                if type(refusal) is Error:
                    self.release(_describe(refusal))
                raise
        elif isinstance(error, Exception) and not isinstance(error, Unavailable):
            self.fail({"error": _describe(error)})
        else:
            with contextlib.suppress(Error):
                self._end("abandon", reason=_describe(error))


class Worker:
    """Claims runs. `db` defaults as it does for the command line. `retry_safe` vouches for every run that it claims."""

    def __init__(
        self,
        name: str,
        db: str | os.PathLike[str] | None = None,
        *,
        queue: str | None = None,
        retry_safe: bool = False,
        beat_every: float | None = None,
        phase: str = "executing",
        program: str = "runwatch",
    ) -> None:
        flags = {"worker": name, "db": db and os.fspath(db), "queue": queue, "beat-every": _duration(beat_every)}
        command = [program, "worker", "serve", "--output=jsonl", f"--phase={phase}"]
        command += [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        self._server = _Server(command + ["--retry-safe"] * retry_safe)

    def claim(self, run: str | None = None, *, parent: str | None = None) -> Lease | None:
        """Takes `run`, which is enqueued if it does not exist, or else the next that is due. None if there is none."""
        try:
            return Lease(self._server, self._server.call("claim", run=run, parent=parent))
        except Error as error:
            if error.code == "nothing_to_claim":
                return None
            raise

    def leases(self, *, poll: float | None = None) -> Iterator[Lease]:
        """Claims until nothing is due. With `poll` it then looks again every so many seconds, for ever."""
        while True:
            lease = self.claim()
            if lease is not None:
                yield lease
            elif poll is None:
                return
            else:
                time.sleep(poll)

    def enqueue(self, run: str | None = None, payload: Any = None, *, queue: str | None = None) -> str:
        """Adds a run, and gives its id."""
        return str(self._server.call("enqueue", run=run, payload=payload, queue=queue)["run_id"])

    def status(self, run: str) -> dict[str, Any]:
        """What `runwatch status RUN -o json` has under "run"."""
        return dict(self._server.call("status", run=run)["run"])

    def close(self) -> None:
        """Ends the beats. A run that is still held turns `dead`."""
        with self._server._lock:
            self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def _finish(call: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
    """Makes `call` in a thread. A task that is cancelled meanwhile waits for it, and has `undo` take it back."""
    future = asyncio.ensure_future(asyncio.to_thread(call))
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        with contextlib.suppress(Error):
            value = await future
            if undo is not None:
                await asyncio.to_thread(undo, value)
        raise


class AsyncLease:
    """A Lease for `async with`. `lease` has its run's id, payload and answer."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease

    async def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """Any other method of Lease: `await lease.call(Lease.ask, "Refund 42?")`."""
        return await _finish(lambda: method(self.lease, *arguments, **options))

    async def progress(self, detail: Any = None, **options: Any) -> None:
        await self.call(Lease.progress, detail, **options)

    async def step(self, tool: str, **options: Any) -> None:
        await self.call(Lease.step, tool, **options)

    @contextlib.asynccontextmanager
    async def effect(self, key: str, detail: Any = None) -> AsyncIterator[Effect]:
        effect = self.lease.effect(key, detail)
        await _finish(effect.__enter__, lambda _: effect.__exit__(None, NotApplied(), None))
        failure: BaseException | None = None
        try:
            yield effect
        except BaseException as error:
            failure = error
            raise
        finally:
            await _finish(lambda: effect.__exit__(None, failure, None))

    async def once(self, key: str, call: Callable[[], Awaitable[Any]], detail: Any = None) -> Any:
        async with self.effect(key, detail) as effect:
            if not effect.skip:
                effect.result = await call()
        return effect.result

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await _finish(lambda: self.lease.__exit__(kind, error, trace))


class AsyncWorker:
    """A Worker for `async with`. It takes the same arguments."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.worker = Worker(*arguments, **options)

    async def claim(self, run: str | None = None, *, parent: str | None = None) -> AsyncLease | None:
        lease = await _finish(
            lambda: self.worker.claim(run, parent=parent),
            lambda lease: lease.release("its task was cancelled") if lease else None,
        )
        return AsyncLease(lease) if lease else None

    async def leases(self, *, poll: float | None = None) -> AsyncIterator[AsyncLease]:
        while True:
            lease = await self.claim()
            if lease is not None:
                yield lease
            elif poll is None:
                return
            else:
                await asyncio.sleep(poll)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await _finish(self.worker.close)
