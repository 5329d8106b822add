"""The flows that prove_prefect.py needs beside those of the recording. Each argument names one of either to start."""

import sys
import threading
import time
from pathlib import Path

import flows
from prefect import flow, pause_flow_run, serve, task
from prefect.input import RunInput


class Approval(RunInput):
    approved: bool


@task
def charge() -> None:
    if not (Path.home() / "mended").exists():
        raise RuntimeError("card declined")


@flow
def order(number: str) -> None:
    flows.fetch()
    charge()


@flow
def asking() -> None:
    pause_flow_run(wait_for_input=Approval.with_initial_data(description="Refund order 9?"), timeout=flows.DAY)


@flow
def form() -> None:
    pause_flow_run(wait_for_input=Approval, timeout=flows.DAY)


@flow
def expired() -> None:
    pause_flow_run(timeout=2, poll_interval=1)


@flow
def unready() -> None:
    pass


@flow
def skipping() -> None:
    unready(wait_for=[charge.submit()], return_state=True)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(order.to_deployment("served"), flows.hung.to_deployment("served"))
    else:
        for name in sys.argv[1:]:
            threading.Thread(target=(vars(flows) | globals())[name]).start()
            time.sleep(1)
        time.sleep(flows.DAY)
