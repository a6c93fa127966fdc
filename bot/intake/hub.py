"""The Hugging Face repositories that a report's code or prose names by their ids."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bot.intake.blocks import Block
from bot.intake.report import HubModel

_ID = r"[A-Za-z0-9][\w.-]{0,95}"
_LOADER = re.compile(
    r"\b(from_pretrained|pipeline|hf_hub_download|snapshot_download|SentenceTransformer"
    r"|main_export)\(((?>(?:[^()]|\([^()]{0,200}\)){0,600}))"
)
_CONSTANT = re.compile(r"\b(\w{1,60}) *= *[\"'`]([\w./-]{1,200})[\"'`]")
_ARGUMENT = re.compile(r"(?:\b(\w+) *[=:] *)?(?:[\"'`]([^\"'`\n]*)[\"'`]|([A-Za-z_]\w*))")
_ID_KEYWORDS = ("repo_id", "model", "model_id", "model_name_or_path", "pretrained_model_name_or_path")
_COMMAND = re.compile(rf"\b(?:hf|huggingface-cli) download +({_ID}/{_ID})((?: +\w[\w./-]{{0,200}}){{0,8}})")
# Publishers whose repositories hold ONNX files, so that an id is known for one even in a sentence.
_IN_PROSE = re.compile(
    rf"(?<![\w/.-])((?:onnx-community|Xenova)/{_ID})"
    rf"|(?i:hugging ?face|\bHF\b|the hub)[^.\n/]{{0,40}}`({_ID}/{_ID})`"
    rf"|`({_ID}/{_ID})`[^.\n/]{{0,30}}(?i:hugging ?face|\bHF\b|the hub)"
    rf"|(?<![\w/.-])({_ID}/{_ID})\*{{0,2}} \(?(?:on|from|at) (?:the )?(?i:hugging ?face|HF\b|hub\b)"
)
_SUFFIXES = {"fp32": "", "q8": "_quantized"} | {
    d: f"_{d}" for d in ("fp16", "int8", "uint8", "q4", "q4f16", "bnb4")
}


def hub_models_of(blocks: Sequence[Block]) -> tuple[HubModel, ...]:
    code = [block for block in blocks if block.by_reporter and block.kind in ("python", "javascript")]
    constants = {name: value for block in code for name, value in _CONSTANT.findall(block.text)}
    found = [model for block in code for model in _in_code(block, constants)]
    for block in blocks:
        found += [HubModel(id=m[1], files=tuple(m[2].split())) for m in _COMMAND.finditer(block.text)]
    for block in blocks if not found else ():
        ids = _IN_PROSE.finditer(block.text) if block.kind == "prose" and block.by_reporter else ()
        found += [HubModel(id=id) for m in ids if _is_id(id := m[m.lastindex or 0].rstrip("."))]
    models: dict[str, HubModel] = {}
    for model in found:
        # A tokenizer and a model are loaded from one repository, and only the model's call has a dtype.
        known = models.get(model.id, model)
        suffix = model.suffix if known.suffix is None else known.suffix
        files = tuple(dict.fromkeys(known.files + model.files))
        models[model.id] = HubModel(id=model.id, revision=known.revision, files=files, suffix=suffix)
    return tuple(models.values())


def _in_code(block: Block, constants: dict[str, str]) -> Iterator[HubModel]:
    for call in _LOADER.finditer(block.text):
        arguments = [
            (name, text or constants.get(variable, "")) for name, text, variable in _ARGUMENT.findall(call[2])
        ]
        named = dict(arguments)
        placed = [value for name, value in arguments if not name]
        if call[1] == "pipeline":
            placed = placed[1:]  # the task comes first
        id = next((named[key] for key in _ID_KEYWORDS if named.get(key)), placed[0] if placed else "")
        if not _is_id(id):
            continue
        file = named.get("filename") or named.get("file_name") or ""
        if call[1] == "hf_hub_download" and not file:
            file = placed[-1] if placed and placed[-1] != id else ""
        folder = named.get("subfolder")
        owner = block.text[max(0, call.start() - 20) : call.start()]
        loads_model = block.kind == "javascript" and not re.search(r"Tokenizer|Processor|Config", owner)
        yield HubModel(
            id=f"datasets/{id}" if named.get("repo_type") == "dataset" else id,
            revision=named.get("revision") or "main",
            files=(f"{folder}/{file}" if folder else file,) if file else (),
            suffix=_suffix(call[2], named, block.text) if loads_model else None,
        )


def _suffix(call: str, named: dict[str, str], code: str) -> str:
    """transformers.js defaults to 8 bits on WebAssembly, and to 32 elsewhere."""
    per_file = re.search(r"dtype *: *\{([^{}]*)", call)
    dtypes = re.findall(r"[\"'](\w+)[\"']", per_file[1]) if per_file else [named.get("dtype", "")]
    dtype = next((dtype for dtype in reversed(dtypes) if dtype in _SUFFIXES), None)
    full = re.search(r"quantized *: *false", call) or (
        named.get("device", "wasm") != "wasm" and "@xenova" not in code
    )
    return _SUFFIXES[dtype or ("fp32" if full else "q8")] + ".onnx"


def _is_id(text: str) -> bool:
    local = re.match(r"(path|models?|output|checkpoints?|tmp|data)(/|$)", text) or re.search(
        r"\.(onnx|pt|py|json)$", text
    )
    return bool(re.fullmatch(rf"({_ID}/)?{_ID}", text)) and not local and ".." not in text
