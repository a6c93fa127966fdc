"""What a backend's watcher is given. `runners.spec.Watch` describes each method."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

from runners.guest import capture
from runners.guest.capture import disputes, hooks, journal, onnx_models, paths
from runners.spec import Values


class BackendWatch:
    def __init__(self, backend: str, settings: dict[str, Any]) -> None:
        self.backend, self.settings = backend, settings
        self._models: dict[str, onnx_models.CapturedModel] = {}

    def wrap(self, module: str, attribute: str, hook: Callable[..., Any]) -> None:
        *owners, name = attribute.split(".")

        @hooks.when_imported(module)
        def patch(imported: Any) -> None:
            hooks.wrap(functools.reduce(getattr, owners, imported), name, hook)

    def readable(self, path: Any) -> Any:
        return paths.readable(path)

    def hand_off(self, source: Any) -> str | None:
        try:
            model = onnx_models.keep(source)
        except Exception:  # It is missing or in another format, which is for the backend to say.
            return None
        if not model.outputs:  # Other protobuf formats can parse as an empty model.
            return None
        handoff = onnx_models.hand_off(model, self.backend)
        self._models[handoff] = model
        return handoff

    def inexact(self, handoff: str | None) -> None:
        if handoff:
            journal.write("handoffs", handoff, exact=False)

    def lacks(self, provider: str) -> bool:
        journal.write("targets", provider, kind=provider, family=self.backend)
        return capture.repairing

    @contextlib.contextmanager
    def stage(self, name: str, handoff: str | None) -> Iterator[None]:
        patience = onnx_models.patiently() if handoff else contextlib.nullcontext()
        with hooks.stage(self.backend, name, handoff), patience:
            yield

    def feed(self, handoff: str | None, feeds: Callable[[], Values], exact: bool) -> str | None:
        if handoff:
            with hooks.harmless():
                model, given = self._models[handoff], feeds()
                known = {port.name: given[port.name] for port in model.inputs if port.name in given}
                return onnx_models.feed(model, handoff, known, backend=self.backend, exact=exact)
        return handoff

    def gave(self, handoff: str | None, outputs: list[Any]) -> None:
        if onnx_models.last_fed:
            with hooks.harmless():
                disputes.gave(handoff, dict(zip(onnx_models.last_fed.model.outputs, outputs)))
