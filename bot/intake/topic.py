"""Whether an issue is a bug report, a request, a question or a failed build."""

from __future__ import annotations

import re

from bot.intake import vocabulary
from bot.intake.backends import Clues
from bot.intake.claim import complaint_of, said_in
from bot.intake.report import Topic

_FEATURE = re.compile(
    r"^\W*(feature|feat|enhancement|proposal|rfc|request|suggestion|tracking issue|idea)\b( request)?\W"
    r"|\[(feature|rfc)[^\]]*\]"
    r"|^\W*(please )?(add|provide|expose|allow|publish)\b|功能请求|功能建议|機能要望",
    re.I,
)
_FEATURE_FORM = re.compile(
    r"describe (the feature request|your feature|the solution)|is your feature request|feature request"
)
_WISH = re.compile(
    r"would be (\w+ )?(nice|great|useful|helpful)|please (add|support|consider)|any plans? (to|for)"
    r"|would (like|love) to (see|have)|希望(支持|增加|添加)",
    re.I,
)
_QUESTION = re.compile(
    r"^\W*(question|help|docs?|documentation|discussion)\b ?[\]:]"
    r"|^(\[\w+\] *)?(how (to|do|can|should|does)|what|which|where|is (it|there)|can (i|we|you)|does)\b"
    r"|[?？]$|请问|如何|怎么",
    re.I,
)
_ASKS_HOW = re.compile(
    r"(?i)\b(how (do|can|should|would) (I|we|you|one)|is there an? (\w+ )?(way|option|API|example|setting)"
    r"|what is the (best|recommended))\b|请问|如何"
)
_QUESTION_FORM = re.compile(r"(ask a )?question|describe the documentation issue")
_BUILD_FAILURE = re.compile(
    r"CMake Error|ninja: (build stopped|error)|make(\[\d\])?: \*\*\*|undefined (reference to|symbols? for)"
    r"|unresolved external|ld: (error|symbol|library)"
    r"|\berror (C\d{4}|LNK\d{4}|MSB\d{4}|NU\d{4}|TS\d{4})|\.(cc|cpp|cu|h|hpp):\d+:\d+: (fatal )?error"
    r"|No matching distribution|Failed building wheel"
    r"|Could not find a version that|npm (ERR!|error)|Module not found: |DLL load failed"
    r"|DllNotFoundException|UnsatisfiedLinkError"
    r"|cannot open shared object|error: could not compile|FAILURE: Build failed|ImportError\b"
    r"|ModuleNotFoundError: "
    r"|undefined symbol: |GLIBC(XX)?_[\d.]+' not found|_ARRAY_API not found|is not a supported wheel"
    r"|ResolutionImpossible"
    r"|LoadLibrary failed|Failed to load library|Require cuDNN"
)
# A frame of a traceback that was raised while a package was being imported.
_IN_IMPORT = re.compile(r'__init__\.py", line \d+, in <module>')
_MODEL_FAILURE = re.compile(f"{vocabulary.ERROR_LINE}|Mismatched elements")


def topic_of(clues: Clues, title: str, has_model: bool) -> Topic:
    sections = {block.section for block in clues.blocks if not block.post}
    said = said_in(clues)
    pasted = "\n".join(block.text for block in clues.blocks if not block.post)
    model_failed = bool(_MODEL_FAILURE.search(clues.error)) or (has_model and bool(clues.error))
    if any(map(_FEATURE_FORM.match, sections)):
        return "feature"
    if _FEATURE.search(title) and not re.search(r"(?i)\bbug\b", title):
        return "bug" if model_failed and not re.search(r"(?i)feature|rfc", title) else "feature"
    if model_failed and not _BUILD_FAILURE.search(clues.error):
        return "bug"
    if (
        _BUILD_FAILURE.search(clues.error or pasted)
        or _IN_IMPORT.search(pasted)
        or (not has_model and (re.match(r"(?i)\W*(build|install\w*)\]", title) or "build script" in sections))
    ):
        return "build"
    if clues.error or any(clause.sense == "fails" for clause in clues.title):
        return "bug"
    asks = _QUESTION.search(title) or any(map(_QUESTION_FORM.fullmatch, sections))
    complaint = complaint_of(f"{title}. {said}", "")
    if complaint and not (asks and complaint == "speed"):
        return "bug"
    senses = {clause.sense for clause in clues.clauses if not clause.post}
    if has_model and ("fails" in senses or re.search(r"\bI (would )?expect", pasted)):
        return "bug"
    if _WISH.search(said):
        return "feature"
    return "question" if asks or ("fails" not in senses and _ASKS_HOW.search(said)) else "bug"
