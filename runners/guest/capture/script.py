"""Run a report's script as its reporter would have, with every hook in place."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from runners import backends
from runners.guest import capture
from runners.guest.capture import (
    checks,
    culprits,
    failures,
    journal,
    moved_names,
    onnx_calls,
    onnx_models,
    paths,
    source,
    torch_exports,
)
from runners.guest.capture.estimators import calls as estimators
from runners.guest.capture.hooks import harmless, unwatched, when_imported, wrap
from runners.guest.capture.precision import calls as precision
from runners.guest.capture.watch import BackendWatch

# Scripts that expect a crash often do their work in a second Python, which is then watched too.
_SITE = """\
import sys, types
sys.modules["runners"] = types.ModuleType("runners")
sys.modules["runners"].__path__ = [{package!r}]
from runners.guest.capture.script import watch
watch()
"""


def set_up(
    scratch: str,
    files: dict[str, str],
    linked: dict[str, str],
    scripts: dict[str, str],
    hub_models: dict[str, str],
    settings: dict[str, Any],
) -> None:
    root = Path(scratch).absolute()
    os.environ["WHICHOP_CAPTURE"] = str(root)
    for name in ("work", "journal", "site"):
        (root / name).mkdir(parents=True)
    journal.place("entries").touch()
    paths.lay_out(files, linked)
    code = "\n".join(scripts.values())
    paths.lay_out_hub(hub_models, code)
    for place, text in scripts.items():
        (paths.work() / place).parent.mkdir(parents=True, exist_ok=True)
        Path(paths.writable(paths.work() / place)).write_text(text, encoding="utf-8", errors="replace")
    (root / "settings.json").write_text(json.dumps({**settings, "places": list(files), "source": code}))
    (root / "site" / "sitecustomize.py").write_text(_SITE.format(package=str(Path(__file__).parents[2])))


def watch() -> None:
    settings: dict[str, Any] = json.loads((journal.root() / "settings.json").read_text())
    capture.repairs = settings["repairs"]
    capture.repairing = "surroundings" in capture.repairs
    culprits.second_runs = settings["second_runs"]
    onnx_models.defaults = settings["model_defaults"]
    checks.install()
    torch_exports.install(settings)
    onnx_calls.install()
    estimators.install()
    precision.install()
    for backend in backends.scripted():
        if backend.scripting.watcher:
            importlib.import_module(backend.scripting.watcher).install(BackendWatch(backend.name, settings))
    if capture.repairing:
        paths.install(settings["places"], settings["stand_ins"])
        wrap(
            argparse.ArgumentParser, "parse_known_args", lambda *a, **k: _parse(settings["guesses"], *a, **k)
        )
    if "names" in capture.repairs:  # Last, so that what it imports is watched.
        moved_names.install(settings["source"], settings["imports"])
    _free_our_name()


def _free_our_name() -> None:
    """The reporter may have a `runners` of their own. From here on, capture cannot import any of ours."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "runners"]:
        sys.modules[f"_whichop_{name}"] = sys.modules.pop(name)


@when_imported("multiprocessing.util")
def _watch_workers(module: Any) -> None:
    """They would be started with our own `-I`, and so without the `sitecustomize` that watches them."""
    module._args_from_interpreter_flags = lambda: ["-B", "-s"]


def run(scratch: str, place: str, arguments: list[str], tests: bool, after_crash: bool = False) -> None:
    """Everything that is learnt goes to the journal. `after_crash` looks for the op instead."""
    culprits.after_crash = after_crash
    module, code = execute(scratch, place, arguments, tests)
    with unwatched():
        with harmless():
            onnx_models.sweep(vars(module))
        journal.write("progress", "last", code=code)
        culprits.search()
        for compare in capture.after_the_script:
            compare()
        estimators.examine(vars(module))
        precision.examine()


def execute(scratch: str, place: str, arguments: list[str], tests: bool) -> tuple[types.ModuleType, int]:
    root = Path(scratch).absolute()
    os.environ.update(
        WHICHOP_CAPTURE=str(root),
        HF_HOME=str(root / "hub"),
        PYTHONPATH=str(root / "site"),
        WHICHOP_STEP=place,
        MPLBACKEND="Agg",
        HF_HUB_OFFLINE="1",
    )
    script = paths.work() / place
    os.chdir(script.parent)
    sys.path[:0] = [str(script.parent), str(paths.work())]
    sys.argv = [str(script), *arguments]
    journal.write("progress", "last", code=None)
    watch()
    module = types.ModuleType("__main__")
    vars(module).update(source.NAMES, __file__=str(script))
    return module, _run_tests(script) if tests else _run_module(script, module)


def _run_module(script: Path, module: types.ModuleType) -> int:
    # The server's own must outlive the change: Python 3.7 would clear its variables.
    sys.modules["_whichop_main"], sys.modules["__main__"] = sys.modules["__main__"], module
    pid = os.getpid()
    try:
        exec(source.compiled(script), vars(module))
    except SystemExit as ending:
        if isinstance(ending.code, str):
            failures.failed(AssertionError(ending.code), caught=False)
        return ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except BaseException as error:
        traceback.print_exc()
        failures.failed(error, caught=False)
        return 1
    finally:
        if os.getpid() != pid:
            os._exit(0)
    return 0


def _run_tests(script: Path) -> int:
    import pytest

    class Plugin:
        @staticmethod
        def pytest_exception_interact(call: Any) -> None:
            error = call.excinfo.value
            wrapped = error.__cause__ or error.__context__ if call.when == "collect" else None
            failures.failed(wrapped or error, caught=False)

        @staticmethod
        def pytest_runtest_logreport(report: Any) -> None:
            if report.when == "call" and report.passed:
                # What a passing test caught, it expected.
                for entry in failures.seen[Plugin.before :]:
                    journal.write("failures", entry.key, cause="expected")
            if report.when == "setup":
                Plugin.before = len(failures.seen)

        before = 0

    words = ["-q", "-s", "--tb=short", "--maxfail=8", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    return int(pytest.main([str(script), *words], plugins=[Plugin]))


def _parse(guesses: dict[str, str], original: Any, parser: Any, *args: Any, **kwargs: Any) -> Any:
    """Reports rarely give the command line, so a required model or data file is the attached one."""
    for action in parser._actions if len(sys.argv) == 1 else ():
        for pattern, place in guesses.items():
            if action.required and re.search(pattern, action.dest):
                action.required, action.default = False, str(paths.work() / place)
                journal.deviate(
                    "stand-in", f"The script was given `{place}` for its argument `{action.dest}`."
                )
                action.nargs = action.nargs if action.option_strings else "?"
    return original(parser, *args, **kwargs)
