"""Watch onnxruntime's sessions and its quantizer."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runners import backends
from runners.backends.onnxruntime import SESSION_ATTRIBUTES
from runners.guest import capture
from runners.guest.capture import disputes, journal, onnx_models, paths
from runners.guest.capture.hooks import arguments, as_json, harmless, stage
from runners.guest.capture.precision import calls as precision
from runners.spec import Watch

_CPU = "CPUExecutionProvider"
_BACKENDS = backends.by_provider("onnxruntime")
_LEVELS = {0: "disable", 1: "basic", 2: "extended", 3: "layout"}
_ENTRIES = {"add_session_config_entry": "config", "add_free_dimension_override_by_name": "free_dimensions"}

# What was added to each SessionOptions, which cannot be read back. It is held so its id stays its own.
_added: dict[int, tuple[Any, dict[str, dict[str, Any]]]] = {}


@dataclass(frozen=True)
class _Watched:
    model: onnx_models.CapturedModel
    backend: str
    options: dict[str, Any]
    handoff: str
    refusal: Exception | None  # the session holds a stand-in, and raises this when it is run


def _options(session: Any, given: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {
        "disabled_optimizers": sorted(given.get("disabled_optimizers") or ()),
        "provider_options": {name: as_json(values) for name, values in _providers(given).items() if values},
    }
    if session is not None:
        plain = type(session)()
        values = {name: getattr(session, name) for name in SESSION_ATTRIBUTES if hasattr(session, name)}
        options["session"] = {
            name: value if isinstance(value, int) else int(value)
            for name, value in values.items()
            if value != getattr(plain, name)
        }
        options["level"] = _LEVELS.get(int(getattr(session, "graph_optimization_level", -1)))
        options.update(_added.get(id(session), (None, {}))[1])
    return {name: value for name, value in options.items() if value}


def _providers(given: dict[str, Any]) -> dict[str, Any]:
    listed = given.get("providers") or []
    listed = [listed] if isinstance(listed, str) else list(listed)
    apart: list[Any] = [*(given.get("provider_options") or []), *[{}] * len(listed)]
    return dict((entry, apart[at]) if isinstance(entry, str) else entry for at, entry in enumerate(listed))


def _aged(source: Any, newest_ir: int | None) -> Any:
    """A model that is handed over as bytes, marked as the libraries of the reporter's time marked it."""
    if newest_ir and isinstance(source, bytes):
        with harmless():
            import onnx

            proto = onnx.load_model_from_string(source)
            if proto.ir_version > newest_ir:
                journal.deviate(
                    "packages", f"The model was marked as IR version {newest_ir}, as it was then."
                )
                proto.ir_version = newest_ir
                return proto.SerializeToString()
    return source


def _create(original: Any, newest_ir: int | None, session: Any, *args: Any, **kwargs: Any) -> None:
    import onnxruntime

    given = arguments(original, (session, *args), kwargs)
    del given["self"]
    source = given["path_or_bytes"] = _aged(paths.readable(given.get("path_or_bytes")), newest_ir)
    settings, model = given.get("sess_options"), None
    if getattr(settings, "optimized_model_filepath", None):
        settings.optimized_model_filepath = paths.writable(settings.optimized_model_filepath)  # type: ignore[union-attr]
    with harmless():
        providers = _providers(given)
        first = next(iter(providers), _CPU)
        backend, options = _BACKENDS.get(first, "onnxruntime"), _options(settings, given)
        # Before 1.0 there are no providers to choose among.
        lacking = set(providers) - set(onnxruntime.get_available_providers() if providers else ())
        if first in lacking:
            journal.write("targets", first, kind=first, backend=_BACKENDS.get(first), family="onnxruntime")
        # Only to let the script go on: the trials run on the provider that it asked for, or say so.
        if lacking and capture.repairing:
            given["providers"] = [_CPU]
            given.pop("provider_options", None)
        model = onnx_models.keep(source)
    handoff = onnx_models.hand_off(model, backend, options=options) if model else None
    refusal = None
    try:
        with stage("onnxruntime", "load", handoff), onnx_models.patiently():
            original(session, **given)
    except Exception as error:
        if model is None or not capture.repairing:
            raise
        refusal = error
    if model and refusal:
        try:
            on_the_cpu = {"providers": [_CPU]} if hasattr(onnxruntime, "get_available_providers") else {}
            original(session, onnx_models.stand_in(model).SerializeToString(), **on_the_cpu)
        except Exception:
            raise refusal from None
        journal.deviate("continued", onnx_models.LED_ON)
    if model and handoff:
        session._whichop = _Watched(model, backend, options, handoff, refusal)


def _run(original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
    known: _Watched | None = getattr(session, "_whichop", None)
    if known is None:
        return original(session, *args, **kwargs)
    handoff, wanted = known.handoff, []
    with harmless():
        given = arguments(original, (session, *args), kwargs)
        feeds = given.get("input_feed") or given.get("input_dict_ort_values")
        feeds = feeds or getattr(given.get("iobinding"), "_whichop", {})
        wanted = list(given.get("output_names") or known.model.outputs)
        options = {
            **known.options,
            **({} if set(wanted) == set(known.model.outputs) else {"outputs": wanted}),
        }
        feeds = _typed(feeds, session)
        handoff = onnx_models.feed(known.model, handoff, feeds, backend=known.backend, options=options)
    if known.refusal:
        raise known.refusal
    with stage("onnxruntime", "run", handoff), onnx_models.patiently():
        result = original(session, *args, **kwargs)
    with harmless():
        disputes.gave(handoff, dict(zip(wanted, result if isinstance(result, list) else ())))
    return result


def _typed(feeds: dict[str, Any], session: Any) -> dict[str, Any]:
    """onnxruntime takes nested lists as tensors of the input's type."""
    import numpy as np

    types = {value.name: value.type for value in session.get_inputs()}
    spelled = {"float": "float32", "double": "float64", "string": "object"}

    def typed(value: Any, kind: str) -> Any:
        if isinstance(value, list) and kind.startswith("tensor("):
            return np.array(value, spelled.get(kind[7:-1], kind[7:-1]))
        return value

    return {name: typed(value, types.get(name, "")) for name, value in feeds.items()}


def _bind(original: Any, binding: Any, *args: Any, **kwargs: Any) -> Any:
    with harmless():
        name, value = list(arguments(original, (binding, *args), kwargs).values())[1:3]
        vars(binding).setdefault("_whichop", {})[name] = value
    return original(binding, *args, **kwargs)


def _quantize(original: Any, *args: Any, **kwargs: Any) -> Any:
    given = arguments(original, args, kwargs)
    for name, find in (("model_input", paths.readable), ("model_output", paths.writable)):
        if isinstance(given.get(name), (str, os.PathLike)):
            given[name] = Path(find(given[name]))
    source = conversion = None
    # Before the quantizer, which changes a ModelProto in place, and has its own words for a bad file.
    with contextlib.suppress(Exception):
        source = onnx_models.keep(given["model_input"])
        if "quant_config" not in given:  # That form takes no list of nodes to leave out.
            conversion = precision.started("quantize", original, given, source)
    with stage("onnxruntime", "quantize"):
        result = original(**given)
    with harmless():
        made = onnx_models.keep(given["model_output"])
        if source and source.file != made.file:
            onnx_models.quantized_from[made.file] = source.file
        onnx_models.hand_off(made)
        if conversion:
            precision.finished(conversion, made)
    return result


def _prepare(original: Any, *args: Any, **kwargs: Any) -> Any:
    with stage("onnxruntime", "quantize"):
        return original(*args, **kwargs)


def _adding(section: str) -> Any:
    def add(original: Any, options: Any, key: str, value: Any) -> Any:
        _added.setdefault(id(options), (options, {}))[1].setdefault(section, {})[key] = as_json(value)
        return original(options, key, value)

    return add


def install(watch: Watch) -> None:
    newest_ir = watch.settings["newest_ir"]
    watch.wrap(
        "onnxruntime", "InferenceSession.__init__", lambda init, *a, **k: _create(init, newest_ir, *a, **k)
    )
    for name in ("run", "run_with_ort_values", "run_with_iobinding"):
        watch.wrap("onnxruntime", f"InferenceSession.{name}", _run)
    for name in ("bind_cpu_input", "bind_ortvalue_input"):
        watch.wrap("onnxruntime", f"IOBinding.{name}", _bind)
    for name, section in _ENTRIES.items():
        watch.wrap("onnxruntime", f"SessionOptions.{name}", _adding(section))
    for name in ("quantize", "quantize_dynamic", "quantize_static"):
        watch.wrap("onnxruntime.quantization", name, _quantize)
    watch.wrap("onnxruntime.quantization.shape_inference", "quant_pre_process", _prepare)
