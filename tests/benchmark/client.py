"""Prints the median seconds of 200 writes: through the client, and then through sqlite3."""

import json
import sqlite3
import statistics
import sys
import timeit

import runwatch

database, program, update, insert = sys.argv[1:]
plain = sqlite3.connect(database, isolation_level=None)
plain.execute("PRAGMA synchronous = FULL")
pages = iter(range(sys.maxsize))


def by_hand():
    for statement in "BEGIN IMMEDIATE", update, insert, "COMMIT":
        plain.execute(statement)


with runwatch.Worker("python", database, program=program) as worker:
    worker.claim("plain")
    lease = worker.claim("served")
    writes = (lambda: lease.progress({"n": next(pages)}), by_hand)
    rounds = [[timeit.timeit(write, number=200) for write in writes] for _ in range(15)]
    assert worker.status("plain")["progress_seq"] == worker.status("served")["progress_seq"] == 3000
print(json.dumps([statistics.median(times) for times in zip(*rounds)]))
