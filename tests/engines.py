"""Real DBOS and Procrastinate workers: a job hangs after its payment, and the operator follows the screens.

    pip install dbos procrastinate 'psycopg[binary]'
    cargo build && python tests/engines.py target/debug/runwatch

It needs PostgreSQL's server programs. Each engine is tried twice: once the payment went out before the
hang, and once it had not. Either way it must end up made exactly once.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "fixtures" / "engines"))
import recording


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
        applied, not_applied = json.loads(paste(status()["next"][0] + " --json"))["effects"][0]["next"]
        if bank.read_text():
            paste(applied)
            # An engine that can hold it leaves it paused first.
            for line in status()["next"]:
                paste(line)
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
        assert status()["state"] == ("CANCELLED" if has_paid else "SUCCEEDED")
        print(f"ok: {engine}, {'paid' if has_paid else 'not paid'} before the hang")


if __name__ == "__main__":
    if sys.argv[1] == "worker":
        {"dbos": dbos_worker, "procrastinate": procrastinate_worker}[sys.argv[2]](sys.argv[3], sys.argv[4] == "first")
    for name in ["dbos", "procrastinate"]:
        for paid in [True, False]:
            drill(Path(sys.argv[1]).resolve(), name, paid)
