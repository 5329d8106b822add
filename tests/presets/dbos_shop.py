"""A shop on real DBOS workers, and an operator who takes every command from runwatch's screens."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from proof import FIXTURES, Operator, Scene, kill, link_node_modules, wait_until


class Shop(Operator):
    """`kind` is sqlite or postgres for Python, or typescript. runwatch has its default settings, but for `stall_after`."""

    def __init__(self, stage: Scene, kind: str) -> None:
        super().__init__(stage, stage.folder / "dbos.sqlite" if kind == "sqlite" else stage.postgres())
        self.url = f"sqlite:///{self.database}" if kind == "sqlite" else self.database
        self.program = [sys.executable, FIXTURES / "dbos-sqlite/shop.py"]
        if kind == "typescript":
            link_node_modules(stage)
            self.program = ["node", shutil.copy(FIXTURES / "dbos-typescript/shop.mjs", stage.folder)]
        self.file("shop.toml").write_text(f'[sources.shop]\ndb = "{self.database}"\npolicy.stall_after = "1s"')
        self.file("log").touch()
        stage.env["RUNWATCH_CONFIG"] = "shop.toml"

    def file(self, name: str) -> Path:
        return self.stage.folder / name

    def work(self, *orders: str, version: str = "v1") -> subprocess.Popen[bytes]:
        worker = self.stage.start(*self.program, self.url, version, *orders)
        wait_until("the worker is up", lambda: self.file(f"{worker.pid}.ready").exists() or worker.poll())
        assert worker.poll() is None
        return worker

    def kill_while_charging(self, *orders: str) -> None:
        """Places the orders, and kills their worker once each is charged and before DBOS has recorded that."""
        names = [order.split("/")[1] for order in orders]
        for name in names:
            self.file(f"{name}.hang").touch()
        worker = self.work(*orders)
        wait_until("all are charged", lambda: all("charged" in self.log(name) for name in names))
        for name in names:
            self.wait_until_it_is(name, "verdict", "stalled")
            self.file(f"{name}.hang").unlink()
        kill(worker)

    def log(self, order: str) -> list[str]:
        lines = (line.split(" ", 1) for line in self.file("log").read_text().splitlines())
        return [what for name, what in lines if name == order]

    def run(self, order: str) -> dict[str, Any]:
        return dict(json.loads(self.stage.run("runwatch", "status", order, "--json"))["run"])

    def wait_until_it_is(self, order: str, key: str, value: str) -> None:
        wait_until(f"{order} is {value}", lambda: self.run(order)[key] == value, seconds=90)

    def offered(self, line: str, words: str) -> str:
        """Runs `line`, and gives the first command on its screen that has `words`."""
        screen = re.sub(r" \\\n +", " ", self.paste(line))
        return next(it for it in re.findall(r"(?m)^  (runwatch .*)$", screen) if words in it)

    def revoke_and_find_command(self, order: str) -> str:
        """Follows the screens from `status` to the command that records a step."""
        revoke = self.offered(f"runwatch status {order}", "lease revoke")
        return self.offered(self.offered(revoke, "reconcile"), "--step")

    def with_receipt(self, command: str, order: str) -> str:
        """Fills in what the operator found at the bank."""
        receipt = shlex.quote(json.dumps({"receipt": f"paid-{order}"}))
        return re.sub(r"--result (null|JSON)", f"--result {receipt}", command)

    def refused(self, line: str, words: str) -> None:
        done = self.shell(line)
        assert done.returncode == 6 and words in " ".join((done.stdout + done.stderr).split())

    def assert_done_once(self, order: str) -> None:
        self.wait_until_it_is(order, "state", "SUCCEEDED")
        log = self.log(order)
        assert [it for it in log if it != "reserved"] == ["charged", f"shipped with paid-{order}"], log
        assert log.count("reserved") <= 1, log
        print(f"ok: {order} was charged once and shipped once", flush=True)


def killed_between_charging_and_shipping(shop: Shop) -> None:
    earlier = shop.work("plain/earlier")
    shop.assert_done_once("earlier")
    kill(earlier)
    shop.kill_while_charging("plain/killed", "new_kind/mistyped", "gives_up/caught")
    worker = shop.work()

    # An earlier order shows the step's name, so the screen proposes it and another is refused.
    command = shop.with_receipt(shop.revoke_and_find_command("killed"), "killed")
    shop.refused(command.replace("--step charge", "--step ship"), "other runs took the step charge")
    shop.paste(command)
    shop.assert_done_once("killed")

    # With no other run, only a near miss is refused. DBOS fails the workflow before it calls any step.
    command = shop.with_receipt(shop.revoke_and_find_command("mistyped"), "mistyped")
    shop.refused(command.replace("NAME", "chrage"), "did you mean `charge`?")
    shop.paste(command.replace("NAME", "pay"))
    shop.wait_until_it_is("mistyped", "state", "FAILED")
    assert shop.log("mistyped") == ["reserved", "charged"]
    assert re.search(r"\bcharge\b", shop.paste("runwatch status mistyped")), "the error names the right step"
    shop.paste(shop.offered("runwatch status mistyped", "--amend").replace("NAME", "charge"))
    shop.assert_done_once("mistyped")

    # This workflow catches that error, and so succeeds with nothing shipped.
    shop.paste(shop.with_receipt(shop.revoke_and_find_command("caught"), "caught").replace("NAME", "pay"))
    shop.wait_until_it_is("caught", "state", "SUCCEEDED")
    assert shop.log("caught") == ["reserved", "charged"]
    shop.paste(shop.offered("runwatch status caught", "--amend").replace("NAME", "charge"))
    shop.assert_done_once("caught")
    kill(worker)
