"""The DAGs that prove_airflow.py needs beside those of the recording."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import DAG, task


@task
def hang(part: int) -> None:
    time.sleep(3600)


@task(retries=1, retry_delay=timedelta(seconds=5))
def charge(order: str) -> None:
    if not (Path.home() / "mended").exists():
        raise RuntimeError("card declined")


@task
def ship() -> None:
    pass


with DAG("wide"):
    hang.expand(part=[0, 1])
with DAG("order"):
    charge("order-7") >> ship()
with DAG("backoff"):
    charge.override(retry_delay=timedelta(hours=1))("order-8")
with DAG("deferred"):
    TimeDeltaSensor(task_id="wait", delta=timedelta(hours=1), deferrable=True)
with DAG("asking"):
    HITLOperator(task_id="approve", subject="Refund order 9?", options=["yes", "no"])

# These have no task, so that their runs cost nothing.
for name, is_paused in [("ticking", False), ("resting", True)]:
    since = datetime(2025, 1, 1, tzinfo=UTC)
    globals()[name] = DAG(name, schedule=timedelta(seconds=20), start_date=since, is_paused_upon_creation=is_paused)
