"""Put the parts that are read from an issue together into a Report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bot.intake import tensors
from bot.intake.backends import PROVIDER_LABEL, Clues, failing_of
from bot.intake.blocks import Block, blocks_of
from bot.intake.claim import claim_of, tells_of_failure
from bot.intake.errors import error_of
from bot.intake.fields import answer, fields_of
from bot.intake.hub import hub_models_of
from bot.intake.links import links_of, named_files
from bot.intake.report import Comment, Report
from bot.intake.scripts import fragment_of, lacking, packages_of, scripts_of, unusable
from bot.intake.sketch import inputs_in, prose_of, sketch_of
from bot.intake.text import clean, posts
from bot.intake.topic import topic_of
from bot.intake.values import values_of
from bot.intake.versions import package_of, versions_of
from bot.intake.whereabouts import is_private, needs_no_file, points_at_a_model
from bot.intake.wording import clauses_of
from runners.backends import on_the_cpu
from runners.spec import Backend
from runners.symptom import pasted
from workers.contracts.deviation import Deviation
from workers.contracts.sketch import Sketch
from workers.contracts.subject import Claim, Script, Target

# Sixteen of GitHub's largest bodies. What a longer thread holds after that is not read.
MOST_CHARACTERS = 1 << 20

_MAKES_MODEL = re.compile(
    r"make_model|parse_model|\.export\(|to_onnx|convert_\w+\(|\.trace\(|Module\b|ir_module|\.program\b"
)


def read(
    text: str,
    comments: Sequence[Comment] = (),
    *,
    title: str = "",
    repository: str | None = None,
    date: str | None = None,
    asked: bool = False,
    attached: bool = False,
) -> Report:
    """Read an issue, or a whole thread that was pasted as one text. It never raises.

    With `asked`, someone has told us to run it, so its material is read whatever its topic.
    `attached` says that files were given beside it.
    """
    thread = _thread(text, comments)
    title = clean(title)[:300].strip() or _title(thread[0].body)
    blocks = blocks_of(thread)
    fields, clauses = fields_of(blocks), clauses_of(blocks)
    titled = clauses_of([Block("prose", title)])
    clues = Clues(titled, clauses, fields, blocks, error_of(blocks, title) or "", repository or "")

    javascript = "\n".join(block.text for block in blocks if block.by_reporter and block.kind == "javascript")
    length = len(text) + sum(len(comment.body) for comment in comments)
    links, scripts = links_of(blocks), scripts_of(blocks, _cuts(length, javascript))
    model_texts = tuple(dict.fromkeys(block.text for block in blocks if block.kind == "model"))
    linked = any(link.kind != "repository" for link in links)
    has_model = bool(attached or model_texts or linked or _makes_model(scripts))
    topic = topic_of(clues, title, has_model)
    if topic != "bug" and not asked:
        return Report(title=title, topic=topic, date=date)

    failing = failing_of(clues)
    versions, worked_on = versions_of(blocks, fields, [*clauses, *titled], failing.runtime, bool(date))
    version = versions.get(package_of(failing.runtime)) if failing.runtime else None
    private = is_private(clauses) and not has_model
    claim, hub_models = claim_of(clues, title, failing, worked_on), hub_models_of(blocks)
    gives_a_model = attached or links or hub_models or model_texts or points_at_a_model(clues)
    prose = prose_of(blocks, title, claim)
    told_inputs = inputs_in(prose)
    making = "\n".join(script.source for script in scripts) if _makes_model(scripts) else ""
    sketch = None if gives_a_model else sketch_of(blocks, title, prose, claim, making)
    return Report(
        title=title,
        topic=topic,
        date=date,
        links=links,
        hub_models=hub_models,
        scripts=scripts,
        model_texts=model_texts,
        pasted_inputs=tensors.pasted_inputs(javascript),
        named_files=named_files(blocks, [*titled, *clauses], title),
        packages=packages_of(blocks),
        versions=versions,
        targets=tuple(
            Target(backend=backend.name, version=version, options=_options(backend, clues))
            for backend in failing.backends
        ),
        claim=claim,
        private=private,
        needs_no_file=needs_no_file(clues, title),
        tells_of_failure=tells_of_failure(clues, title),
        unusable=None if scripts else unusable(blocks),
        lacking=None if scripts else lacking(blocks),
        fragment=None if scripts or not failing.backends else fragment_of(blocks),
        told_inputs=told_inputs,
        told_values=values_of(prose, blocks),
        sketch=sketch if sketch and _shows_on_a_cpu(sketch, failing.backends, claim) else None,
    )


def _shows_on_a_cpu(sketch: Sketch, failing: Sequence[Backend], claim: Claim) -> bool:
    """A GPU leaves to the CPU what it lacks. Builds for phones leave kernels out, so their errors differ."""
    if sketch.torch_op:
        return bool(failing)
    on_ours = {one.name if one.real_pool == "cpu" else on_the_cpu(one.name) for one in failing if one.run}
    error = pasted(claim.error or "")
    on_a_device = any(one.real_pool != "cpu" for one in failing) and error.stage != "load"
    return (
        len(on_ours) == 1
        and None not in on_ours
        and not on_a_device
        and claim.platform not in ("ios", "android")
    )


def _thread(text: str, comments: Sequence[Comment]) -> list[Comment]:
    body = clean(text[:MOST_CHARACTERS])
    thread = [Comment(body=body, by_reporter=True)] if comments else posts(body)
    room = MOST_CHARACTERS - len(body)
    for comment in comments:
        thread.append(replace(comment, body=clean(comment.body[: max(room, 0)])))
        room -= len(comment.body)
    return thread


def _cuts(length: int, javascript: str) -> list[Deviation]:
    cuts = []
    if length > MOST_CHARACTERS:
        cuts.append(f"Only the first {MOST_CHARACTERS:,} characters of the thread were read.")
    if javascript.count("Tensor(") > tensors.MOST_TENSORS:
        cuts.append(f"Only the first {tensors.MOST_TENSORS} tensors in the report's JavaScript were read.")
    return [Deviation("stopped", text) for text in cuts]


def _title(body: str) -> str:
    """A saved report has its title on its first line."""
    first = body.lstrip().partition("\n")[0]
    return (
        re.sub(r"^(# |title: )", "", first, flags=re.I).strip()
        if len(first) < 300 and first[:2] not in ("##", "``")
        else ""
    )


def _makes_model(scripts: Sequence[Script]) -> bool:
    return any(_MAKES_MODEL.search(script.source) for script in scripts)


def _options(backend: Backend, clues: Clues) -> dict[str, Any]:
    """Those that only the text can tell. A Python script's own are captured when it runs."""
    if not backend.mentions.options:
        return {}
    text = "\n".join(block.text for block in clues.blocks if block.by_reporter)
    clauses = [clause for clause in (*clues.title, *clues.clauses) if not clause.post]
    failing = [clause.text for clause in clauses if clause.sense == "fails"]
    failing += [answer(clues.fields, PROVIDER_LABEL), clues.error[:200]]
    working = [clause.text for clause in clauses if clause.sense == "works"]
    return backend.mentions.options(text, " ".join(failing), " ".join(working))
