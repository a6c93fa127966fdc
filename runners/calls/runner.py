"""One release of one backend, warm for the length of an investigation."""

from pathlib import Path
from typing import Self

from msgspec.structs import replace

from runners import backends
from runners.calls.guest import Guest
from runners.calls.outcome import Outcome
from runners.host import Host
from runners.spec import Backend, Options, Values


class Runner:
    """Entering it raises NotRun where this host cannot run the backend."""

    guest: Guest

    def __init__(self, host: Host, backend: Backend, version: str, folder: Path) -> None:
        self.host, self.backend, self.version, self.folder = host, backend, version, folder
        self._names = {"module": backends.module_of(backend), "name": backend.name}

    def __enter__(self) -> Self:
        access, requirements = self.backend.access(), self.backend.requirements(self.version)
        preload = "runners.guest.trial:preload"
        guest = Guest(
            self.host, requirements, self.folder, access, preload, self.backend.resident, **self._names
        )
        self.guest = guest.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.guest.__exit__()

    def trial(
        self,
        model: Path,
        *feeds: Values,
        options: Options | None = None,
        seconds: float | None = None,
        until: str | None = None,
        patience: float | None = None,
        dirty_runs: int = 0,
    ) -> Outcome:
        """Load a model that lies in the job's folder, and run it on each set of feeds.

        With `until`, getting past that stage is a pass, and may come with no outputs. With `dirty_runs`,
        new memory is not blank, and each set is run that many times, of which the last counts.
        """
        arguments = {"model": model, "feeds": feeds, "options": options or {}, "until": until}
        reply = self.guest.call(
            "runners.guest.trial:run", seconds, patience, dirty_runs=dirty_runs, **arguments, **self._names
        )
        if reply.status == "hang" and reply.stage is None:
            return Outcome("fault", message=f"{self.backend.title} did not start in time")
        if reply.status != "pass":
            return reply
        outputs = reply.value
        if not (isinstance(outputs, list) and [type(values) for values in outputs] == [dict] * len(feeds)):
            return Outcome("fault", message="the backend's outputs came back malformed")
        return replace(reply, outputs=tuple(outputs), value=None)

    def script(self, source: str, seconds: float | None = None) -> Outcome:
        """Run a stand-alone script. It passes if it would exit with 0."""
        return self.guest.call("runners.guest.trial:script", seconds, source=source)
