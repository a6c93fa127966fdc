"""Works out how a report's scripts are to be run."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from workers.contracts.deviation import Deviation
from workers.contracts.notebook import cells_of
from workers.contracts.subject import Materials, Script
from workers.contracts.text import decode, quoted
from workers.prepare.inventory import Inventory, Item
from workers.scripts.recipe import Recipe, ScriptStep
from workers.scripts.syntax import tree_of

# An export script and a run script, and perhaps a later correction of one.
MOST_SCRIPTS = 4
# GitHub's largest body is 64 KiB. Generated TVMScript reaches a megabyte or two.
LARGEST_SCRIPT = 4 << 20
_USES_A_MODEL = re.compile(r"\b(onnx|onnxruntime|tvm|coremltools|onnx_coreml|skl2onnx)\b")
# `pip` lines are not lost, and other magics change nothing that is run.
_SHELL_LEFT_OUT = re.compile(r"^ *pass  # (!(?!pip)|%cd)", re.M)
_DATA = ("npz", "npy", "pickle", "json")


def recipe_for(materials: Materials, inventory: Inventory, folder: Path) -> Recipe | None:
    """None if there is no script."""
    code = {item.place: _source(item) for item in inventory.of("python", "notebook")}
    scripts = materials.scripts or _attached(code)
    if not scripts:
        return None
    models, data = inventory.of("onnx"), inventory.of(*_DATA)  # type: ignore[arg-type]
    imported = {name for script in scripts for name in _imported(script.source)}
    steps: list[ScriptStep] = []
    deviations = [one for script in scripts[:MOST_SCRIPTS] for one in script.deviations]
    deviations += _not_run(inventory, code, scripts, imported)
    if len(scripts) > MOST_SCRIPTS:
        deviations.append(
            Deviation("stopped", f"Only the first {MOST_SCRIPTS} of the report's scripts were run.")
        )
    for script in scripts[:MOST_SCRIPTS]:
        place = script.name if script.name in code else _place(script.name, [step.place for step in steps])
        arguments = script.arguments
        if not arguments and re.search(r"sys\.argv\[1\]", script.source) and "__file__" not in script.source:
            arguments = tuple(item.place for item in (*models[:1], *data[:1]))
            given = f"The script was given `{' '.join(arguments)}` as its arguments."
            deviations += [Deviation("stand-in", given)] if arguments else []
        tests, module = _is_tests(script.source), len(scripts) > 1 and _module(place) in imported
        steps.append(
            ScriptStep(place=place, source=script.source, arguments=arguments, tests=tests, module=module)
        )
    code |= {step.place: step.source for step in steps}
    source = "\n".join(step.source for step in steps)
    lone_model = models[0].place if len(models) == 1 else None
    return Recipe(
        steps=tuple(steps),
        imports=_imports([step.source for step in steps], code),
        files={item.place: item.path.relative_to(folder).as_posix() for item in reversed(inventory.items)},
        stand_ins={".onnx": lone_model} if lone_model and models[0].name not in source else {},
        guesses={
            **({"input|data|feed|oracle|np[yz]": data[0].place} if len(data) == 1 else {}),
            **({"model|onnx|^(path|file)$": lone_model} if lone_model else {}),
        },
        hub_models=materials.hub_models,
        packages=materials.packages,
        versions=materials.versions,
        date=materials.date,
        error=materials.claim.error,
        deviations=tuple(deviations),
        unbound=scripts[0].unbound if len(scripts) == 1 and not models else (),
    )


def _not_run(
    inventory: Inventory, code: dict[str, str], scripts: tuple[Script, ...], imported: set[str]
) -> Iterator[Deviation]:
    """Attached code that is left out, whole or in part."""
    texts = {"".join(script.source.split()) for script in scripts}
    names = {script.name for script in scripts}
    for one in _attached(code):
        known = one.name in names or _module(one.name) in imported or "".join(one.source.split()) in texts
        if not known:
            yield Deviation("stopped", f"The attached {quoted(one.name)} was not run, only what is pasted.")
    for item in inventory.of("python", "notebook"):
        if item.path.stat().st_size > LARGEST_SCRIPT:
            limit = f"{LARGEST_SCRIPT >> 20} MiB"
            yield Deviation("stopped", f"{quoted(item.place)} is over {limit}, so it was not run.")
        elif item.place in names and _SHELL_LEFT_OUT.search(code[item.place]):
            yield Deviation("repaired", "The script's shell commands were left out.")


def _source(item: Item) -> str:
    if item.path.stat().st_size > LARGEST_SCRIPT:
        return ""
    try:
        text = decode(item.path.read_bytes())
    except ValueError:
        return ""
    if item.kind == "python":
        return text
    cells = [cell.source for cell in cells_of(text) if cell.is_code]
    return re.sub(r"(?m)^( *)([!%][a-zA-Z%].*)$", r"\1pass  # \2", "\n".join(cells))


def _attached(code: dict[str, str]) -> tuple[Script, ...]:
    """The scripts to run among attached ones: those that use a model, and that no other imports."""
    imported = {part for source in code.values() for name in _imported(source) for part in name.split(".")}
    mains = [p for p, source in code.items() if _USES_A_MODEL.search(source) and _module(p) not in imported]
    # One that makes a model goes before one that runs it.
    mains.sort(key=lambda place: (bool(re.search(r"InferenceSession|from_onnx", code[place])), place))
    return tuple(Script(source=code[place], name=place) for place in mains)


def _module(place: str) -> str:
    return PurePosixPath(place).stem


def _place(name: str, taken: list[str]) -> str:
    stem = re.sub(r"[^\w-]", "_", PurePosixPath(name.replace("\\", "/")).stem)[:80] or "repro"
    # A script called `onnx.py` would import itself.
    return (
        f"{stem}_{len(taken)}.py" if f"{stem}.py" in taken or _USES_A_MODEL.fullmatch(stem) else f"{stem}.py"
    )


def _imported(source: str) -> list[str]:
    names = []
    for node in ast.walk(tree_of(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [".".join(filter(None, (node.module, alias.name))) for alias in node.names]
    # Also those of a program that it passes to another Python as text.
    return names + re.findall(r"(?m)^ *(?:import|from) ([\w.]+)", source)


def _imports(sources: list[str], code: dict[str, str]) -> tuple[str, ...]:
    """What the scripts import, and what the report's own modules that they import do in turn."""
    own = {_module(place): source for place, source in code.items()}
    names: set[str] = set()
    while sources:
        for name in _imported(sources.pop()):
            names.add(name)
            sources += [own.pop(part) for part in name.split(".") if part in own]
    return tuple(sorted(names))


def _is_tests(source: str) -> bool:
    """It defines tests and calls none of them itself."""
    tree = tree_of(source)
    defined = {
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        and (node.name.startswith("test") or any(_is_test(part) for part in node.body))
    }
    return bool(defined) and not any(isinstance(n, ast.Name) and n.id in defined for n in ast.walk(tree))


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and node.name.startswith("test")
