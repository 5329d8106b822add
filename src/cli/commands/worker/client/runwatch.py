"""A runwatch worker. It needs Python 3.9, and the `runwatch` program on PATH.

    with runwatch.Worker("python-1", db="runs.db") as worker:
        for lease in worker.leases():
            with lease:
                lease.progress({"page": 1})
                receipt = lease.once("charge", charge)

A method that returns has committed its write. `Worker` may be shared between threads, and `AsyncWorker` is its
asyncio counterpart. A child process sends the heartbeats, so they continue while Python is busy, and stop when Python
exits. If that process dies, a background thread starts another and resumes the heartbeats.

A signal handler may call any method. After `fork`, the leases still belong to the parent: if the child leaves a `with`
block that the parent entered, no run or effect is ended.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import functools
import inspect
import json
import os
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from queue import Empty, SimpleQueue
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from typing import Self

T = TypeVar("T")

# Seconds for which recording an effect's outcome is retried.
_OUTCOME_TIMEOUT = 30.0
_OUTCOME_RETRY_PAUSE = 0.25
# Seconds between checks that the child process, and the thread that talks to it, still run.
_POLL = 0.25
# Seconds before another try at starting the child process and attaching the leases to it.
_ATTACH_RETRY_PAUSE = 1.0
# After these commands a lease needs no more beats.
_ENDINGS = ("release", "finish", "abandon")
# Escapes would triple the size of accented text, and runwatch limits the size.
_encode = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode


class Error(Exception):
    """runwatch refused a command. `code` is the error code from its JSON output."""

    def __init__(self, message: str, code: str = "refused") -> None:
        super().__init__(message)
        self.code = code


class LeaseLost(Error):
    """The run was taken away. Stop working on it."""


class Unavailable(Error):
    """The database or the child process failed. The write may or may not have been committed."""


class NotApplied(Exception):
    """Raise this inside an effect that certainly did not happen, so that a later attempt may try it again."""

    # Set by the innermost effect, since the exception proves nothing about an enclosing one.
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


def _line(command: str, members: dict[str, Any]) -> bytes:
    # A lone surrogate has no UTF-8 form, and becomes a JSON escape.
    return _encode({"command": command, **members}).encode(errors="backslashreplace") + b"\n"


def _mark_subprocesses() -> None:
    """Lets runwatch find the programs that this process starts, since a call may go on in one after it has died."""
    with contextlib.suppress(OSError), open("/proc/self/stat", "rb") as stat:
        start_ticks = int(stat.read().rpartition(b")")[2].split()[19])
        mark, inherited = f"[{os.getpid()}:{start_ticks}:]", os.environ.get("RUNWATCH_LINEAGE", "")
        if mark not in inherited:
            os.environ["RUNWATCH_LINEAGE"] = inherited + mark


def _is_pending(result: object) -> bool:
    """Whether `result` is work that has not finished: a generator, an awaitable or a future."""
    is_lazy = inspect.isgenerator(result) or inspect.isasyncgen(result)
    return is_lazy or inspect.isawaitable(result) or isinstance(result, concurrent.futures.Future)


class _Process:
    """One `runwatch worker serve` process. Its pipes are unbuffered, so a forked child has nothing to flush."""

    def __init__(self, command: list[str], folder: str | None, environment: dict[str, str]) -> None:
        try:
            with _FORK_LOCK:
                # A separate session keeps Ctrl-C from killing it before it records the outcome.
                self._child = subprocess.Popen(
                    command,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    cwd=folder if folder and os.path.isdir(folder) else None,
                    env=environment,
                    start_new_session=True,
                )
                assert self._child.stdin is not None and self._child.stdout is not None
                self._input, self._output = self._child.stdin, self._child.stdout
                _PROCESSES.add(self)
        except OSError as error:
            raise Unavailable(f"{command[0]} could not be started: {error}", "unavailable") from error

    def is_running(self) -> bool:
        return self._child.poll() is None

    def exchange(self, line: bytes) -> dict[str, Any]:
        # A server that failed to start has closed its input, and its output says why.
        with contextlib.suppress(BrokenPipeError):
            rest = memoryview(line)
            while rest:
                rest = rest[os.write(self._input.fileno(), rest) :]
        answer = bytearray()
        while not answer.endswith(b"\n"):
            piece = os.read(self._output.fileno(), 65536)
            if not piece:
                self.close()
                raise Unavailable("runwatch ended before it answered", "outcome_unknown")
            answer += piece
        reply: dict[str, Any] = json.loads(answer)
        if "id" not in reply:
            self.close()
        if "error" in reply:
            raise _error(reply)
        return reply

    def close_pipes(self) -> None:
        with _FORK_LOCK:
            self._input.close()
            self._output.close()

    def close(self) -> None:
        self.close_pipes()
        self._child.wait()


_PROCESSES: weakref.WeakSet[_Process] = weakref.WeakSet()
# Held across a fork, so that the child finds every pipe that it has inherited in _PROCESSES.
_FORK_LOCK = threading.RLock()


def _after_fork_in_child() -> None:
    """A forked child must not keep the pipes open, or the beats would outlive the worker."""
    for process in _PROCESSES:
        process.close_pipes()
    _FORK_LOCK.release()


os.register_at_fork(before=_FORK_LOCK.acquire, after_in_parent=_FORK_LOCK.release, after_in_child=_after_fork_in_child)


class _Channel:
    """A thread that makes every request to the child process, and replaces a child that has died.

    Python runs signal handlers in the main thread only. So no handler can interrupt a line on this thread, and a
    handler's own call simply queues behind the call that it interrupted.
    """

    def __init__(self, start: Callable[[], _Process]) -> None:
        self._start = start
        self._process: _Process | None = None
        # Leases, as (run, token): all that are held, and those not yet attached to this child.
        self._held: set[tuple[str, int]] = set()
        self._detached: set[tuple[str, int]] = set()
        self._is_closed, self._retry_at = False, 0.0
        # Unlike a lock or a Queue, a SimpleQueue may be used from a signal handler.
        self.jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="runwatch", daemon=True)
        self._thread.start()

    def wait_for(self, job: Callable[[], T]) -> T:
        """Runs `job` on the thread. If the wait is interrupted, the job still runs to its end."""
        outcomes: SimpleQueue[tuple[T] | Exception] = SimpleQueue()

        def run() -> None:
            try:
                outcomes.put((job(),))
            except Exception as error:  # noqa: BLE001 - it is raised in the caller's thread
                outcomes.put(error)

        self.jobs.put(run)
        while (self._thread.is_alive() and not sys.is_finalizing()) or not outcomes.empty():
            try:
                outcome = outcomes.get(timeout=_POLL)
            except Empty:
                continue
            if isinstance(outcome, Exception):
                raise outcome
            return outcome[0]
        raise Unavailable("the worker was closed before runwatch answered", "outcome_unknown")

    def _work(self) -> None:
        while not self._is_closed:
            with contextlib.suppress(Empty, Error):
                self.jobs.get(timeout=_POLL if self._held else None)()
            if self._held and time.monotonic() >= self._retry_at:
                self._resume_beats()

    def _resume_beats(self) -> None:
        """Attaches the held leases to a running child. A failure is retried later; until then their calls raise."""
        try:
            self._running()
            for lease in list(self._detached):
                self._attach(lease)
        except Error:
            self._retry_at = time.monotonic() + _ATTACH_RETRY_PAUSE

    def _running(self) -> _Process:
        if self._process is None or not self._process.is_running():
            if self._process is not None:
                self._process.close()
            self._process, self._detached = None, set(self._held)
            self._process = self._start()
        return self._process

    def _attach(self, lease: tuple[str, int]) -> None:
        try:
            self._running().exchange(_line("attach", {"run": lease[0], "token": lease[1]}))
        except LeaseLost:
            self._held.discard(lease)
        self._detached.discard(lease)

    def call(self, command: str, lease: tuple[str, int] | None, line: bytes) -> dict[str, Any]:
        """Sends one request and returns the reply. Call it only on the channel's thread."""
        try:
            self._running()
            # Attach first, so that work never goes on without heartbeats. Endings need no attach.
            if lease in self._detached and command not in (*_ENDINGS, "effect end"):
                self._attach(lease)
            reply = self._running().exchange(line)
        except (LeaseLost, Unavailable) as error:
            # A worker that failed to end its lease has still stopped, so the run must turn `dead`.
            if command in _ENDINGS or isinstance(error, LeaseLost):
                self._forget(lease)
            raise
        if command == "claim":
            self._held.add((reply["run"]["run_id"], reply["token"]))
        elif command in _ENDINGS:
            self._forget(lease)
        return reply

    def _forget(self, lease: tuple[str, int] | None) -> None:
        if lease is not None:
            self._held.discard(lease)
            self._detached.discard(lease)

    def close(self) -> None:
        """Stops the child process and the thread. Call it only on the channel's thread."""
        self._held, self._detached, self._is_closed = set(), set(), True
        if self._process is not None:
            self._process.close()

    def close_if_idle(self) -> None:
        """Closes the channel unless it holds a lease. Call it only on the channel's thread."""
        if not self._held:
            self.close()


class _Server:
    """A worker's connection to `runwatch worker serve`. A forked child gets its own channel, which holds no lease."""

    def __init__(self, command: list[str], variables: dict[str, str]) -> None:
        self._command, self._variables = command, variables
        self._start: Callable[[], _Process] | None = None
        self._channels: dict[int, _Channel] = {}

    def _channel(self) -> _Channel:
        channel = self._channels.get(os.getpid())
        if channel is None:
            if self._start is None:
                # Capture these once, so that a replacement child opens the same database.
                environment = {**os.environ, **self._variables}
                self._start = functools.partial(_Process, self._command, _current_folder(), environment)
            _mark_subprocesses()
            new = _Channel(self._start)
            weakref.finalize(self, new.jobs.put, new.close_if_idle).atexit = False
            # Another thread, or a signal handler, may have been faster.
            channel = self._channels.setdefault(os.getpid(), new)
            if channel is not new:
                new.jobs.put(new.close)
        return channel

    def call(self, command: str, lease: tuple[str, int] | None = None, **members: Any) -> dict[str, Any]:
        channel, line = self._channel(), _line(command, members)
        return channel.wait_for(lambda: channel.call(command, lease, line))

    def claim(self, **members: Any) -> dict[str, Any]:
        channel, line = self._channel(), _line("claim", members)
        claims: list[dict[str, Any]] = []

        def give_back() -> None:
            for claim in claims:
                run, token = claim["run"]["run_id"], claim["token"]
                release = _line("release", {"run": run, "token": token, "reason": "its claim was interrupted"})
                channel.call("release", (run, token), release)

        try:
            channel.wait_for(lambda: claims.append(channel.call("claim", None, line)))
        except BaseException:
            # Give back an interrupted claim, or it would beat for ever with no one working on it.
            channel.jobs.put(give_back)
            raise
        return claims[0]

    def close(self) -> None:
        channel = self._channels.pop(os.getpid(), None)
        if channel is not None:
            with contextlib.suppress(Unavailable):
                channel.wait_for(channel.close)


def _current_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


class Effect:
    """One side effect, as a context manager.

    If `skip` is false, make the call and set `result`. If it is true, `result` comes from the attempt that made it.
    """

    def __init__(self, lease: Lease, key: str, detail: Any) -> None:
        self._lease, self._key, self._detail = lease, key, detail
        self._entered_by = 0
        self.skip = True
        self.result: Any = None
        self.idempotency_key = f"{lease.first_run_id}/{key}"

    def __enter__(self) -> Self:
        self._entered_by = os.getpid()
        reply = self._lease._call("effect begin", key=self._key, detail=self._detail)
        self.skip, self.result, self._try = reply["skip"], reply["result"], {"try": reply.get("try")}
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        """Any exception but NotApplied leaves the effect open for `runwatch reconcile`, since it may have happened."""
        if self.skip or self._entered_by != os.getpid():
            return
        if isinstance(error, NotApplied) and not error._is_spent:
            error._is_spent = True
            self._end("not-applied", None)
        elif error is None and _is_pending(self.result):
            raise TypeError(
                f"effect {self._key} stays open: its result is an unfinished {type(self.result).__name__}"
                " (wait for the work inside the effect, and give its result)"
            )
        elif error is None:
            try:
                self._end("applied", self.result)
            except (TypeError, ValueError, Error) as failure:
                # If the result cannot be stored, still record that the effect was applied.
                if not isinstance(failure, Error) or failure.code == "usage":
                    self._end("applied", None)
                raise

    def _end(self, outcome: str, result: Any) -> None:
        # Retry through a restart: a lost outcome means that a person must reconcile by hand.
        deadline = time.monotonic() + _OUTCOME_TIMEOUT
        while True:
            try:
                self._lease._call("effect end", key=self._key, outcome=outcome, result=result, **self._try)
                return
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_OUTCOME_RETRY_PAUSE)


class Lease:
    """One claim of one run. Every method raises LeaseLost once the run has been taken away.

    At the end of a `with`, a run that is still held succeeds, or fails with the exception, which is raised again. After
    KeyboardInterrupt, SystemExit or a cancelled task, the run is requeued if it is retry-safe, and is otherwise UNKNOWN.
    """

    def __init__(self, server: _Server, claim: dict[str, Any]) -> None:
        self._server = server
        self._is_held, self._is_blocked = True, False
        self._entered_by = os.getpid()
        self.run_id: str = claim["run"]["run_id"]
        self.first_run_id: str = claim["first_run_id"]
        self.token: int = claim["token"]
        self.payload: Any = claim["payload"]
        self.answer: Any = claim["answer"]
        self.applied_effects: list[str] = claim["applied_effects"]

    def _call(self, command: str, **members: Any) -> dict[str, Any]:
        try:
            return self._server.call(
                command, (self.run_id, self.token), **{"run": self.run_id, "token": self.token, **members}
            )
        except LeaseLost:
            self._is_held = False
            raise

    def _end(self, command: str, **members: Any) -> None:
        self._call(command, **members)
        self._is_held = False

    def check(self) -> None:
        """Raises LeaseLost if the run was taken away, or Unavailable if its heartbeats cannot be written."""
        self._call("check")

    def progress(
        self, detail: Any = None, *, kind: str = "tool_outcome_confirmed", key: str | None = None, to: str | None = None
    ) -> None:
        """Records confirmed work. Repeating a `detail` counts as a loop. An event with a `key` is stored only once."""
        self._call("progress", kind=kind, detail=detail, key=key, to=to)

    def step(self, tool: str, *, retry: bool = False, deadline: float | None = None) -> None:
        """Records which tool the run is calling, and how many seconds that may take. This is never progress."""
        self._call("step", tool=tool, retry=retry, deadline=_duration(deadline))

    def effect(self, key: str, detail: Any = None) -> Effect:
        """A side effect, for a `with`. `key` must be the same on every attempt; `detail` helps a person find it."""
        return Effect(self, key, detail)

    def once(self, key: str, call: Callable[[], Any], detail: Any = None) -> Any:
        """Calls `call`, unless an earlier attempt did, and returns its result, which must be JSON-serialisable."""
        with self.effect(key, detail) as effect:
            if not effect.skip:
                effect.result = call()
                if inspect.iscoroutine(effect.result) and inspect.getcoroutinestate(effect.result) == "CORO_CREATED":
                    effect.result.close()
                    raise NotApplied("this call is async, and was not made: use AsyncWorker")
        return effect.result

    def subrun(self, run: str | None = None, payload: Any = None, *, queue: str | None = None) -> str:
        """Enqueues a subrun that this run waits for, and returns its id. Repeating it with the same id is safe."""
        return str(self._call("enqueue", run=run, parent=self.run_id, payload=payload, queue=queue)["run_id"])

    def block(self, reason: str, next_action: str, *, on: str | None = None) -> None:
        """Waits for someone, or for the run `on`, and keeps the lease."""
        self._call("block", reason=reason, next_action=next_action, on=on)
        self._is_blocked = True

    def unblock(self) -> None:
        self._call("unblock")
        self._is_blocked = False

    def ask(self, question: str, next_action: str = "answer with `runwatch resume --answer`") -> None:
        """Releases the run until a person runs `runwatch resume --answer`. The next lease has that as `answer`."""
        self._call("block", reason=question, next_action=next_action, needs_answer=True)
        self.release("it waits for an answer")

    def release(self, reason: str, *, retry_in: float | None = None) -> None:
        """Gives the run back, to be claimed again after `retry_in` seconds."""
        self._end("release", reason=reason, retry_in=_duration(retry_in))

    def succeed(self, detail: Any = None) -> None:
        self._end("finish", outcome="succeeded", detail=detail)

    def fail(self, detail: Any = None) -> None:
        self._end("finish", outcome="failed", detail=detail)

    def __enter__(self) -> Self:
        self._entered_by = os.getpid()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._is_held or self._entered_by != os.getpid():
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
    """Claims runs from `db`, which has the command line's default. `retry_safe` vouches that they may be run again."""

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
        flags = {"worker": name, "queue": queue, "beat-every": _duration(beat_every)}
        command = [program, "worker", "serve", "--output=jsonl", f"--phase={phase}"]
        command += [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        if db == "":
            raise Error("db is empty (give a path or a URL, or None for the default)", "usage")
        # A URL may hold a password, and every user can read a command line.
        variables = {} if db is None else {"RUNWATCH_DB": os.fspath(db)}
        self._server = _Server(command + ["--retry-safe"] * retry_safe, variables)

    def claim(self, run: str | None = None, *, parent: str | None = None) -> Lease | None:
        """Claims `run`, enqueueing it if it does not exist, or else the next run that is due. None if none is due."""
        try:
            return Lease(self._server, self._server.claim(run=run, parent=parent))
        except Error as error:
            if error.code == "nothing_to_claim":
                return None
            raise

    def leases(self, *, poll: float | None = None) -> Iterator[Lease]:
        """Yields leases until no run is due. With `poll`, it then checks again every `poll` seconds, for ever."""
        while True:
            lease = self.claim()
            if lease is not None:
                yield lease
            elif poll is None:
                return
            else:
                time.sleep(poll)

    def enqueue(self, run: str | None = None, payload: Any = None, *, queue: str | None = None) -> str:
        """Enqueues a run, and returns its id."""
        return str(self._server.call("enqueue", run=run, payload=payload, queue=queue)["run_id"])

    def status(self, run: str) -> dict[str, Any]:
        """Returns the "run" member of `runwatch status RUN -o json`."""
        return dict(self._server.call("status", run=run)["run"])

    def close(self) -> None:
        """Stops the heartbeats. A run that is still held turns `dead`."""
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def _finish(call: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
    """Runs `call` in a thread. If the task is cancelled meanwhile, waits for the result and passes it to `undo`."""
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
    """A Lease for `async with`. The run's id, payload and answer are attributes of `lease`."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease

    async def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """Calls any other method of Lease, as in `await lease.call(Lease.ask, "Refund 42?")`."""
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
        self.lease.__enter__()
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
