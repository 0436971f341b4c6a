"""Breaks runs at random moments, and checks that the next one finishes by itself and that nothing is lost.

python benchmarks/faults.py                      # every fault, as often as FAULTS says
python benchmarks/faults.py kill worker --rounds 3 --seed 1

After each fault: no headline is doubled, no model is registered twice, and the champion loads from MLflow and predicts.
After the next run, also: every headline is stored and assigned, and the new headlines have made exactly one version.
It needs Linux, and touches only a temporary folder and the processes that it starts there.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import psutil
from fault_rig import MOST_BATCHES, Broken, Command, Rig, eventually, require
from tables import print_table

DISK_MB = 1500
_PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


class Trials:
    """Each public method is one round of one fault, and says what the fault hit."""

    def __init__(self, folder: Path, seed: int, stack: ExitStack) -> None:
        self.folder, self.random, self.stack = folder, random.Random(seed), stack
        self.rig = Rig(folder, self._small_disk() / "workspace" if os.environ.get("FAULTS_MOUNT") else None)
        began = time.monotonic()
        self.rig.nqtm("run", self.rig.batch()).end(0)
        self.first_seconds, self.seconds = time.monotonic() - began, self.rig.pipeline_seconds()
        self.versions = self.rig.check_whole(1)

    def first_kill(self) -> str:
        """SIGKILL at any moment of a new workspace's first run, which creates both databases."""
        return self._break_first_run(lambda command: command.kill(), 0, -signal.SIGKILL)

    def first_ctrl_c(self) -> str:
        return self._break_first_run(_press_ctrl_c, 0, 130)

    def temporary_server(self) -> str:
        """The Prefect server of a `nqtm run` that has no `nqtm up`."""
        return self._break(lambda command: self._kill("prefect.server"), 0)

    def kill(self) -> str:
        _ = self.addresses
        return self._break(lambda command: command.kill(), 0, -signal.SIGKILL)

    def ctrl_c(self) -> str:
        _ = self.addresses
        return self._break(_press_ctrl_c, 0, 130)

    def two_at_once(self) -> str:
        _ = self.addresses
        batch = self.rig.batch()
        same = self.random.random() < 0.5
        commands = [self.rig.nqtm("run", batch), self.rig.nqtm("run", batch if same else self.rig.batch())]
        for command in commands:
            command.end(0)
        self.versions = self.rig.check_whole(self.versions + (1 if same else 2))
        return "the same file" if same else "two files"

    def damaged_cache(self) -> str:
        """A file of every cached stage, and then a run that would reuse them: it only scores on another reference."""
        _ = self.addresses
        how = self.random.choice(["cut short", "garbled", "deleted"])
        for entry in self.rig.workspace.cache.glob("*/*/"):
            if entry.parent != self.rig.workspace.prefect_ui:
                files = sorted(file for file in entry.rglob("*") if file.is_file() and file.stat().st_size)
                self._damage(self.random.choice([*files, *entry.parent.glob(f"{entry.name}.json")] or [None]), how)
        reference = "none" if self.rig.workspace.settings().reference else self.folder / "1200.csv"
        self.rig.nqtm("run", "--reference", reference).end(0)
        self.rig.check_whole(self.versions)
        return how

    def damaged_store(self) -> str:
        """One file of the store. `status` must notice, and `repair` must bring every headline back from its source."""
        store, how = self.rig.workspace.store, self.random.choice(["cut short", "garbled", "deleted"])
        self._damage(self.random.choice([store / "manifest.json", *sorted(store.glob("headlines-*"))]), how)
        for command, status in (("status", 1), ("repair", 0)):
            (ran := self.rig.nqtm(command)).end(status)
            require(command == "repair" or "nqtm repair" in ran.output, f"It did not name it:\n{ran.output}")
        self.rig.check_whole(self.versions)
        return how

    def full_disk(self) -> str:
        """Another program fills the disk under the run and under both servers, and later gives the room back."""
        _ = self.addresses
        ballast = self.rig.workspace.root.with_name("ballast")

        def fill(command: Command) -> None:
            with ballast.open("wb", buffering=0) as file, suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - 2**20)
                file.seek(0, os.SEEK_END)
                while command.poll() is None:  # It also takes what the run gives back.
                    with suppress(OSError):
                        while file.write(bytes(4096)):
                            pass
                    time.sleep(0.05)
            require(command.end(0, 1) == 0 or "is full" in command.output, f"It did not name it:\n{command.output}")
            ballast.unlink()

        return self._break(fill, 0, 1)

    def prefect(self) -> str:
        _ = self.addresses
        return self._break(lambda command: self._kill_and_await("prefect.server"), 0, 1)

    def mlflow(self) -> str:
        """Only a run that is told of MLflow's server depends on it."""
        self.rig.environment["MLFLOW_TRACKING_URI"] = self.addresses["mlflow_ui"]
        try:
            return self._break(lambda command: self._kill_and_await("mlflow server"), 0, 1)
        finally:
            del self.rig.environment["MLFLOW_TRACKING_URI"]

    def worker(self) -> str:
        def deployed(batch: Path) -> Command:
            arguments = "deployment", "run", "nqtm/full-pipeline", "--param", f"sources={batch}", "--watch"
            settings = {"PREFECT_API_URL": self.addresses["prefect_api"], "PREFECT_HOME": str(self.folder / "prefect")}
            return Command(self.rig, "prefect", *arguments, **settings)

        return self._break(lambda command: self._kill_and_await("worker start"), 0, 1, start=deployed)

    def up(self) -> str:
        """`nqtm up` is killed under a run that uses its Prefect server, which so never comes back."""
        _ = self.addresses
        del self.addresses
        return self._break(lambda command: self._kill("nqtm up"), 0, 1)

    @cached_property
    def addresses(self) -> dict[str, str]:
        """Starts `nqtm up`, which stays for all later faults, and is itself killed at the end."""
        return self.stack.enter_context(self.rig.up())

    def _break(
        self, fault: Callable[[Command], object], *statuses: int, start: Callable[[Path], Command] | None = None
    ) -> str:
        """Inflict the fault at a random moment of the pipeline's own work, and run again."""
        rig, batch = self.rig, self.rig.batch()
        start = start or (lambda batch: rig.nqtm("run", batch))
        command = start(batch)
        rig.wait_for_pipeline(command)
        time.sleep(self.random.uniform(0, self.seconds))
        if not rig.workspace.is_locked("pipeline"):  # Too late to count. Now we know how long a run takes.
            command.end(0)
            self.versions, self.seconds = rig.check_whole(self.versions + 1), rig.pipeline_seconds()
            return self._break(fault, *statuses, start=start)
        fault(command)
        status = command.end(*statuses)
        hit = _hit(status, rig, self.versions)
        start(batch).end(0)
        self.versions = rig.check_whole(self.versions + 1)
        self.seconds = max(self.seconds, rig.pipeline_seconds())
        return hit

    def _break_first_run(self, fault: Callable[[Command], object], *statuses: int) -> str:
        rig = Rig(Path(tempfile.mkdtemp(dir=self.folder)))
        batch = rig.batch()
        began, command = time.monotonic(), rig.nqtm("run", batch)
        with suppress(subprocess.TimeoutExpired):
            # Python itself prints a traceback for Ctrl-C in the moment before a program's first line.
            command.wait(self.random.uniform(0.5, self.first_seconds))
        if command.poll() is not None:  # Too late to count: the run that was timed also compiled its modules.
            command.end(0)
            self.first_seconds = time.monotonic() - began
            return self._break_first_run(fault, *statuses)
        fault(command)
        hit = _hit(command.end(*statuses), rig, 0)
        rig.require_no_process()
        rig.nqtm("run", batch).end(0)
        rig.check_whole(1)
        return hit

    def _kill(self, word: str) -> psutil.Process | None:
        victim = next(iter(self.rig.processes(word)), None)
        with suppress(psutil.NoSuchProcess):
            if victim:
                victim.kill()
        return victim

    def _kill_and_await(self, word: str) -> None:
        victim = self._kill(word)
        require(victim, f"No process is the {word}.")
        eventually(lambda: set(self.rig.processes(word)) - {victim}, f"`nqtm up` did not restart the {word}.")

    def _damage(self, file: Path | None, how: str) -> None:
        if file and how == "deleted":
            file.unlink()
        elif file:
            content = file.read_bytes()
            cut = self.random.randrange(len(content))
            file.write_bytes(content[:cut] + (self.random.randbytes(len(content) - cut) if how == "garbled" else b""))

    def _small_disk(self) -> Path:
        """In this process's own view of the mounts, so it goes when the process does."""
        (disk := self.folder / "disk").mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "none", disk], check=True)
        self.stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        return disk


def _press_ctrl_c(command: Command) -> None:
    with suppress(ProcessLookupError):
        os.killpg(command.pid, signal.SIGINT)


def _hit(status: int, rig: Rig, versions: int) -> str:
    headlines, registered = rig.check_safe()
    if status == 0:
        return "it finished all the same"
    if headlines < rig.given:
        return "before it stored"
    return "before it registered" if registered == versions else "after it registered"


# How many rounds each gets. Those that need no `nqtm up` come first.
FAULTS = {
    "first-kill": 6,
    "first-ctrl-c": 4,
    "temporary-server": 2,
    "damaged-store": 6,
    "kill": 50,
    "ctrl-c": 50,
    "two-at-once": 6,
    "damaged-cache": 6,
    "full-disk": 10,
    "prefect": 10,
    "mlflow": 10,
    "worker": 10,
    "up": 10,
}


def inflict(folder: Path, rounds: list[str], seed: int) -> Iterator[tuple[str, str]]:
    """Each round's fault, and what it hit. A workspace serves until the sample runs out."""
    while rounds:
        with ExitStack() as stack:
            trials = Trials(folder / str(len(rounds)), seed + len(rounds), stack)
            while rounds and trials.versions < MOST_BATCHES:
                name, *rounds = rounds
                yield name, getattr(trials, name.replace("-", "_"))()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"some of {', '.join(FAULTS)}")
    parser.add_argument("--rounds", type=int, help="of each fault")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.faults) - set(FAULTS):
        parser.error(f"there is no fault {', '.join(unknown)}")
    chosen = [name for name in FAULTS if name in (options.faults or FAULTS)]
    if "full-disk" in chosen and not os.environ.get("FAULTS_MOUNT"):
        if shutil.which("unshare") and subprocess.run([*_PRIVATE_MOUNTS, "true"]).returncode == 0:
            os.execvpe("unshare", [*_PRIVATE_MOUNTS, sys.executable, *sys.argv], os.environ | {"FAULTS_MOUNT": "1"})
        parser.error("full-disk mounts a small disk with `unshare`, which does not work here: name the other faults")
    for name in list(os.environ):  # Never a user's own workspace or servers.
        if name.startswith(("NQTM_", "PREFECT_", "MLFLOW_TRACKING_")):
            del os.environ[name]

    folder, hits = Path(tempfile.mkdtemp(prefix="nqtm-faults-")), {name: Counter[str]() for name in chosen}
    try:
        rounds = [name for name in chosen for _ in range(options.rounds or FAULTS[name])]
        for name, hit in inflict(folder, rounds, options.seed):
            hits[name][hit] += 1
            print(f"{name} {hits[name].total()}: {hit}", file=sys.stderr, flush=True)
    except Broken as broken:
        sys.exit(f"{broken}\nThe logs are in {folder}.")
    shutil.rmtree(folder)
    rows = [
        (name, found.total(), "; ".join(f"{hit}: {n}" for hit, n in found.most_common()))
        for name, found in hits.items()
    ]
    print_table("Faults that were survived", ["Fault", "Rounds", "What it hit"], rows)


if __name__ == "__main__":
    main()
