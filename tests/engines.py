"""Drills with real DBOS and Procrastinate workers.

    pip install dbos procrastinate 'psycopg[binary]'
    npm install --prefix SOMEWHERE @dbos-inc/dbos-sdk && export NODE_MODULES=SOMEWHERE/node_modules
    cargo build && python tests/engines.py target/debug/runwatch [killed | hang | outage]

It needs PostgreSQL's server programs.

killed: a DBOS worker is killed between charging and shipping, in Python and in TypeScript. The operator takes every
command from the screens, and the order must be charged once and shipped once. So must a second order, for which the
operator first gives a wrong step name.

hang: a job hangs at its payment, and the operator follows the screens. Each engine is tried twice: once the
payment went out before the hang, and once it had not. Either way it must end up made exactly once.

outage: four DBOS jobs in five fail for eight minutes. `runwatch watch`, with its default policy, must page
exactly once, and resolve the page afterwards.
"""

import json
import random
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "fixtures" / "engines"))
sys.path.append(str(Path(__file__).parent / "presets"))
import recording
from dbos_shop import Shop, killed_between_charging_and_shipping

OUTAGE_SECONDS = 8 * 60
# Three passes of the watchdog.
CALM_SECONDS = 90


def charge() -> None:
    """Hangs in its first worker alone, as a stuck connection would."""
    first = Path("first-try")
    is_first = not first.exists()
    if not is_first or Path("pays-before-it-hangs").exists():
        with open("bank", "a") as bank:
            bank.write("paid\n")
    first.touch()
    time.sleep(3600 if is_first else 0)


def dbos_worker(url: str, is_first: bool) -> None:
    from dbos import DBOS, SetWorkflowID

    DBOS(config={"name": "shop", "system_database_url": url, "application_version": "1", "enable_otlp": False})
    step = DBOS.step()(charge)

    @DBOS.workflow()
    def order() -> None:
        step()

    DBOS.launch()
    if is_first:
        with SetWorkflowID("1"):
            DBOS.start_workflow(order)
    time.sleep(3600)


def procrastinate_worker(url: str, is_first: bool) -> None:
    import procrastinate

    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url))
    task = app.task(name="charge")(charge)
    if is_first:
        with app.open():
            app.schema_manager.apply_schema()
            task.defer()
    app.run_worker()


def drill(runwatch: Path, engine: str, has_paid: bool) -> None:
    with recording.scene() as scene:
        url, bank = scene.postgres(), scene.folder / "bank"
        scene.env["PATH"] = f"{runwatch.parent}:{scene.env['PATH']}"
        scene.env["RUNWATCH_CONFIG"] = "shop.toml"
        (scene.folder / "shop.toml").write_text(f'[sources.shop]\ndb = "{url}"\npolicy.stall_after = "2s"')
        bank.touch()
        if has_paid:
            (scene.folder / "pays-before-it-hangs").touch()

        def paste(line: str, exits: int = 0) -> str:
            done = subprocess.run(
                line, shell=True, cwd=scene.folder, env=scene.env, capture_output=True, text=True, check=False
            )
            print(f"$ {line}\n{done.stdout}{done.stderr}")
            assert done.returncode == exits, done.returncode
            return done.stdout + done.stderr

        def status() -> dict:
            return json.loads(scene.run(runwatch, "status", 1, "--json"))["run"]

        old = scene.start(sys.executable, Path(__file__).resolve(), "worker", engine, url, "first")
        recording.wait_until("the job hangs", (scene.folder / "first-try").exists)
        recording.wait_until("it is stalled", lambda: status()["verdict"] == "stalled")
        paste(status()["next"][0])
        effect = json.loads(paste(status()["next"][0] + " --json"))["effects"][0]
        applied, not_applied = effect["next"]
        if bank.read_text():
            # Only DBOS can skip the step and go on.
            paste((effect["to_fill_in"] or applied).replace("NAME", "charge").replace("JSON", "null"))
            recording.kill(old)
        else:
            assert "--owner-stopped" in paste(not_applied.replace(" --owner-stopped", ""), exits=6)
            recording.kill(old)
            paste(not_applied)
        scene.start(sys.executable, Path(__file__).resolve(), "worker", engine, url, "later")
        recording.wait_until("it has ended", lambda: status()["verdict"] == "done")
        # Long enough for a new worker to recover whatever it takes for its own.
        time.sleep(8)
        assert bank.read_text() == "paid\n", bank.read_text()
        assert status()["state"] == ("CANCELLED" if has_paid and engine != "dbos" else "SUCCEEDED")
        print(f"ok: {engine}, {'paid' if has_paid else 'not paid'} before the hang")


def killed_drill(runwatch: Path, kind: str) -> None:
    with recording.scene() as scene:
        scene.env["PATH"] = f"{runwatch.parent}:{scene.env['PATH']}"
        killed_between_charging_and_shipping(Shop(scene, kind))


def busy_dbos_worker(url: str, name: str) -> None:
    """Enqueues a job every two seconds, and works on the queue. One job in twenty fails even on a good day."""
    from dbos import DBOS

    config = {"name": "shop", "system_database_url": url, "application_version": "1", "enable_otlp": False}
    DBOS(config=config | {"executor_id": name, "log_level": "CRITICAL"})
    chance = random.Random(name)

    @DBOS.step()
    def ask_model(number: int) -> str:
        time.sleep(chance.uniform(0.1, 1))
        if chance.random() < (0.8 if Path("outage").exists() else 0.05):
            raise RuntimeError("503 from the model's provider")
        return f"answer {number}"

    @DBOS.workflow()
    def answer(number: int) -> str:
        return ask_model(number)

    DBOS.launch()
    queue = DBOS.register_queue("answers", worker_concurrency=2)
    Path(name).touch()
    for number in range(3600):
        queue.enqueue(answer, number)
        time.sleep(2)


def start_receiver(scene: recording.Scene, notices: list[dict]) -> str:
    """Starts a webhook receiver on loopback, and gives its URL."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    scene.stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/"


def outage_drill(runwatch: Path) -> None:
    with recording.scene() as scene:
        url, outage = scene.postgres(), scene.folder / "outage"
        notices: list[dict] = []
        for name in ["worker-1", "worker-2"]:
            scene.start(sys.executable, Path(__file__).resolve(), "busy-worker", url, name)
            recording.wait_until(f"{name} is up", (scene.folder / name).exists)
        (scene.folder / "pager.toml").write_text(f'[watch]\nwebhook = "{start_receiver(scene, notices)}"')
        scene.start(runwatch, "watch", "--db", url, "--config", "pager.toml")
        time.sleep(CALM_SECONDS)
        assert not notices, notices

        outage.touch()
        began = time.monotonic()
        recording.wait_until("it pages", lambda: notices)
        print(f"paged {time.monotonic() - began:.0f} s into the outage: {notices[0]['message']}")
        time.sleep(began + OUTAGE_SECONDS - time.monotonic())
        assert [(notice["event"], notice["code"]) for notice in notices] == [("opened", "runs_failing")], notices

        outage.unlink()
        ended = time.monotonic()
        recording.wait_until("it is resolved", lambda: len(notices) > 1)
        print(f"resolved {time.monotonic() - ended:.0f} s after the outage")
        time.sleep(CALM_SECONDS)
        assert [notice["event"] for notice in notices] == ["opened", "resolved"], notices
        jobs = scene.sql(url, "SELECT status || ' ' || count(*) FROM dbos.workflow_status GROUP BY status")
        print(f"ok: one page for the outage; jobs: {', '.join(jobs.splitlines())}")


if __name__ == "__main__":
    if sys.argv[1] == "worker":
        {"dbos": dbos_worker, "procrastinate": procrastinate_worker}[sys.argv[2]](sys.argv[3], sys.argv[4] == "first")
    elif sys.argv[1] == "busy-worker":
        busy_dbos_worker(sys.argv[2], sys.argv[3])
    else:
        binary, drills = Path(sys.argv[1]).resolve(), sys.argv[2:] or ["killed", "hang", "outage"]
        if unknown := set(drills) - {"killed", "hang", "outage"}:
            sys.exit(f"there is no drill {unknown.pop()}; choose killed, hang or outage")
        if "killed" in drills:
            for kind in ["postgres", "typescript"]:
                killed_drill(binary, kind)
        if "hang" in drills:
            for name in ["dbos", "procrastinate"]:
                for paid in [True, False]:
                    drill(binary, name, paid)
        if "outage" in drills:
            outage_drill(binary)
