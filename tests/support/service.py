"""Real `whichop serve` and `whichop worker` processes, for tests and benchmarks."""

import functools
import json
import os
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from bot.service.hosting.state import unfinished
from bot.service.store.database import connect
from bot.settings import load
from tests.support.servers import free_ports
from tests.support.waiting import alive, wait_for
from workers.fleet import Fleet

# Faults heal in seconds. The lease still outlasts the stalls of a loaded machine.
BRISK = {
    "WHICHOP_LEASE_SECONDS": "5",
    "WHICHOP_SWEEP_SECONDS": "1",
    "WHICHOP_GITHUB_WAIT_SECONDS": "1",
    "WHICHOP_RETRY_SECONDS": "0.5",
}
# For benchmarks: the timings that an operator gets.
AS_SHIPPED = dict.fromkeys(BRISK, "")


def own_variables(folder, backends=("onnxruntime",)):
    """Nothing of the developer's own whichop or cloud account, but the cache of environments."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name == "WHICHOP_CACHE_DIR" or not name.startswith(("WHICHOP_", "AWS_"))
    }
    own = {
        "WHICHOP_DATA_DIR": str(folder / "data"),
        "WHICHOP_BACKENDS": ",".join(backends) or "none",
        "WHICHOP_GITHUB_API_URL": "http://127.0.0.1:9",
        "WHICHOP_BISECT": "false",
        "WHICHOP_DISK_FLOOR_GIB": "0.01",
        "WHICHOP_FETCH_ALLOW": "127.0.0.1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return kept | BRISK | own


def whichop(*words):
    return [sys.executable, "-m", "bot", *map(str, words)]


class Running:
    """A context manager around one command. It can be killed and started again."""

    def __init__(self, command, folder, variables):
        self.command, self.folder, self.variables = command, folder, variables
        self.data = folder / "data"
        self.log_file = folder / "log"
        self.process = None
        folder.mkdir(parents=True, exist_ok=True)

    def start(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_for(self, condition, what, **options):
        """Fails at once if the process ends, and shows the end of its log."""

        def check():
            assert self.process.poll() is None, f"it ended with {self.process.returncode}:\n{self.tail()}"
            return condition()

        return wait_for(check, lambda: f"{what}:\n{self.tail()}", **options)

    def tail(self):
        return self.log_file.read_text()[-6000:]

    def logs(self, message=None, **fields):
        """The log's records, or those with this message and these fields."""
        wanted = (fields | ({"message": message} if message else {})).items()
        lines = self.log_file.read_text().split("\n")[:-1]
        records = (json.loads(line) for line in lines if line.startswith("{"))
        return [record for record in records if wanted <= record.items()]

    def family(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def _program(self):
        """bwrap, as a prefix, passes no signal on."""
        process = psutil.Process(self.process.pid)
        return next(iter(process.children()), process) if self.command[0] == "bwrap" else process

    def _end(self, how):
        if self.process.poll() is None:
            family = self.family()
            how(self._program())
            self.process.wait(timeout=120)
            wait_for(
                lambda: not any(map(alive, family)), lambda: f"{list(filter(alive, family))} to end", 120
            )
        return self.process.returncode

    def stop(self):
        """With SIGTERM. Gives the exit status, once all that it started has ended too."""
        return self._end(psutil.Process.terminate)

    def kill(self):
        """With SIGKILL. Waits until all that it started has ended by itself."""
        return self._end(psutil.Process.kill)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()


class Worker(Running):
    def __init__(self, folder, variables, pools=("cpu",), backends=("onnxruntime",), prefix=()):
        command = [*prefix, *whichop("worker", *(f"--pool={pool}" for pool in pools))]
        super().__init__(command, folder, own_variables(folder, backends) | variables)


class Service(Running):
    """`whichop serve` against a fake GitHub. `backends` are those that its workers prove and offer."""

    def __init__(self, github, folder, pools=("cpu",), backends=("onnxruntime",), variables=None, prefix=()):
        (port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        github.webhook_url = f"{self.url}/webhook"
        self.github, self.pools = github, pools
        own = own_variables(folder, backends) | github.environment | {"WHICHOP_PUBLIC_URL": self.url}
        command = [*prefix, *whichop("serve", "--port", port, *(f"--pool={pool}" for pool in pools))]
        super().__init__(command, folder, own | (variables or {}))

    def start(self):
        """Returns once it listens, and its workers have joined and tried their backends."""
        super().start()
        self.wait_for(lambda: self.get("/healthz"), "the listener")
        self.wait_until_ready()
        return self

    def wait_until_ready(self):
        self.settings = load(self.variables)
        self.fleet = Fleet(self.settings)
        self.wait_for_workers(*self.pools, "bot")

    def wait_for_workers(self, *pools):
        def joined():
            workers = self.fleet.workers(patient=False)
            present = {pool for worker in workers for pool in worker.pools}
            return present.issuperset(pools) and not any(worker.proving for worker in workers)

        self.wait_for(joined, f"workers on {pools}", seconds=600)

    def get(self, path):
        with suppress(httpx.TransportError):
            return httpx.get(self.url + path, timeout=30, trust_env=False)
        return None

    @functools.cached_property
    def engine(self):
        return connect(self.settings.database)

    def settle(self, **options):
        """Waits until no delivery, job, order or comment is left to do."""
        self.wait_for(
            lambda: not any(unfinished(self.engine)[0].values()), "all work to be finished", **options
        )

    def finish(self, repository, number, run=1, **options):
        """Waits for that run to start and all work to end, so that a missing comment fails at once."""
        self.wait_for(lambda: self.logs(f"starting run {run} of {repository}#{number}"), "the run to start")
        self.settle(**options)

    def child(self, name):
        """The living child called "redis", "bot" or by its pool."""

        def newest():
            pids = [record["pid"] for record in self.logs("started a child", child=name)]
            return next(
                (process for process in self.family() if process.pid in pids and alive(process)), None
            )

        return self.wait_for(newest, f"the child {name}")

    def run(self, *words):
        """Another whichop command with this service's settings."""
        return subprocess.run(
            whichop(*words), env=self.variables, capture_output=True, text=True, check=False
        )
