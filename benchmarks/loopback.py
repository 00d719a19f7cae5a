"""Real ``dask scheduler`` and ``dask worker`` processes on loopback, for benchmarks, scripts and tests."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition, seconds=120, pause=0.02):
    """Return a condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not come true in {seconds} s.")
        time.sleep(pause)
    return value


class Cluster:
    """A scheduler, with no worker yet. Its processes run in a folder of their own."""

    def __init__(self, folder):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []

    def _start(self, *arguments, **environment):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process

    def _written_address(self):
        with suppress(OSError, ValueError):
            return json.loads(self.file.read_text())["address"]

    def start(self):
        from distributed import Client

        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", self.file)
        self.address = wait_for(self._written_address)
        self.client = Client(self.address, set_as_default=False)

    def add_worker(self, **environment):
        """Start a worker with one thread, and return its process once it has joined."""
        before = self.client.nthreads().keys()
        options = ("--nthreads", 1, "--no-nanny", "--local-directory", self.folder)
        worker = self._start("worker", self.address, *options, **environment)
        wait_for(lambda: self.client.nthreads().keys() - before)
        return worker

    def kill(self, worker):
        """Kill a worker, and wait until the scheduler knows."""
        before = len(self.client.nthreads())
        worker.kill()
        wait_for(lambda: len(self.client.nthreads()) < before)


@contextmanager
def cluster(workers=0):
    """Yield a running `Cluster`, and end its processes afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        running = Cluster(Path(folder))
        try:
            running.start()
            with running.client:
                for _ in range(workers):
                    running.add_worker()
                yield running
        finally:
            for process in running.processes:
                process.kill()
                process.wait()
