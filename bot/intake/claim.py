"""What kind of issue it is, and what the reporter says happens and where."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

from bot.intake import vocabulary
from bot.intake.backends import Clues, Failing
from bot.intake.fields import answer
from bot.intake.report import Topic
from bot.intake.wording import Clause
from workers.contracts.subject import Claim

Complaint = Literal["error", "crash", "hang", "mismatch", "speed"]
_Name = TypeVar("_Name")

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
_COMPLAINTS: tuple[tuple[Complaint, str], ...] = (
    (
        "crash",
        r"segfault|segmentation[ _-]?(fault|violation|error)|core dump|SIG(SEGV|ABRT|FPE|BUS|ILL)"
        r"|access violation|EXC_BAD|\babort(s|ed)\b|floating point exception|kernel (has )?died|段错误",
    ),
    (
        "hang",
        r"\bhang(s|ing)?\b|\bhung\b|freezes|never (returns|finishes|ends|completes)|infinite loop|deadlock"
        r"|卡死|卡住",
    ),
    (
        "mismatch",
        r"mismatched elements|not equal to tolerance"
        r"|\b(wrong|incorrect|different|inconsistent|unexpected|other|garbage|bad) (\w+ ){0,2}(results?"
        r"|outputs?|values?|answers?|numbers|predictions?|scores|labels|probabilities|logits)"
        r"|\b(results?|outputs?|values?|samples|scores|predictions?|labels|probabilities|logits)"
        r"\b[^.]{0,50}\b(wrong|incorrect|differ|differs"
        r"|different|inconsistent|mismatch|zeros|nan)\b"
        r"|\b(output|result|numerical|value)s? mismatch|\bsilently|calculation error|\bdiscrepanc"
        r"|\baccuracy (drop|loss)|(returns?|produces?|gives?) (nan|inf|zeros)\b"
        r"|结果.{0,6}(不一致|不对|错误|不同)|結果が.{0,6}(違|異な|おかし)",
    ),
    (
        "speed",
        r"\[performance\]|\bslow(er|down|ly)?\b|latency|throughput|takes (too|much|\w+ times) long"
        r"|(performance|speed|perf) (regression|drop|degrad)|memory (leak|usage)|速度|很慢|遅い",
    ),
)
_PASTED_COMPARISON = re.compile(
    r"Mismatched elements|Not equal to tolerance|Tensor-likes are not|Arrays are not"
)
_DIFFERS = re.compile(r"(?i)differ|inconsisten|mismatch|discrepan|(not|n't) (the )?(same|match|equal)|不一致")
_OUTPUTS = re.compile(r"(?i)(result|output|prediction|value|score)s?\b(?! (shape|size|name|type))|结果")
_LANGUAGES = (
    ("C#", r"c#|csharp|\.net\b"),
    ("C++", r"c\+\+|\bcpp\b|^c$|\bOrt::"),
    ("Java", r"\bjava\b|kotlin"),
    ("JavaScript", r"javascript|typescript|node\.?js"),
    ("Objective-C", r"objective-c|swift"),
    ("Rust", r"\brust\b"),
)
# The model is the project's own, or cannot run without the reporter's code, or no fault of it is claimed.
_NO_FILE_TITLE = re.compile(
    r"(?i)\b(unit ?)?tests\b|\b(sample|example|notebook|tutorial|benchmark)|\.ipynb|io_?\s?binding"
    r"|^(\[\w+\] *)?(how (to|do|can)|question|document|support)\b"
)
_NO_FILE_TEXT = re.compile(r"(?i)\bcustom[ _-]?(\w+ )?op(erator)?s?\b|model zoo|\[ +FAILED +\]|\bany model\b")
# An address that is no discussion, manual or picture.
_PLACE = re.compile(r"https?://(?!\S*(/issues/|/pull/|/docs?\b|user-images|/assets/|stackoverflow))\S+")
_RECIPE = re.compile(r"\.(py|ipynb|md|cc|h|html)\b|tutorial|github\.com/[^/]+/[^/]+/?\W*$")
# Whoever points at the faulty line needs no help in finding it.
_LINE_OF_SOURCE = re.compile(r"https?://\S+/blob/\S+#L")
_OWN_CHECK = r"(?i)diff|mismatch|expected|wrong|close|equal|^AssertionError:?$|\bFAIL(ED)?\b"
_COMPARES = re.compile(r"\b(allclose|isclose|array_equal)\(")
_PLATFORMS = (
    ("ios", r"\bios\b|iphone|ipad"),
    ("android", r"android"),
    ("macos", r"\bmac(os|book| os)?\b|\bosx\b|darwin"),
    ("windows", r"windows|\bwin ?1[01]\b"),
    ("linux", r"linux|ubuntu|debian|centos|fedora|rhel|\bwsl|jetson|raspberry"),
)
_PROCESSORS = (
    (
        "arm64",
        r"arm ?64|aarch64|apple silicon|\bM[1-5]( pro| max| ultra)?\b(?! ?[=.(]\w)|graviton|raspberry|jetson",
    ),
    ("x86_64", r"(?<![a-z0-9])x64(?![0-9x])|x86[-_]64|amd64"),
    ("x86", r"\bx86\b|i686"),
    ("arm32", r"arm32|armv7"),
    ("riscv64", r"risc-?v"),
    ("ppc64le", r"ppc64|ibm power"),
    ("s390x", r"s390x"),
)
_FRAMEWORKS = (
    ("PyTorch", r"(py)?torch|eager"),
    ("TensorFlow", r"tensorflow|keras"),
    ("scikit-learn", r"sklearn|scikit-learn"),
    ("XGBoost", "xgboost"),
    ("LightGBM", "lightgbm"),
)
_GPU = re.compile(
    r"\b((RTX|GTX|Radeon( RX)?|Adreno|Mali-?|Arc) ?[A-Z]?\d{2,4}( ?Ti)?|[AHV]100|Tesla \w+|Jetson \w+"
    r"|Intel (Iris|UHD)( Xe)?|(Apple )?Neural Engine)\b"
)
_PHONE = re.compile(r"\b(iPhone|iPad|Pixel|Galaxy) ?[A-Z]?\d{1,2}( Pro)?\b")
_PRIVATE = re.compile(
    r"(\bcan ?not|can't|unable to|not (allowed|permitted|able) to|won't be able to"
    r"|not possible to) (\w+ )?(share|post|publish|disclose|be shared"
    r"|(provide|upload|distribute|release|attach|send|give you) (the|my|our|this) (\w+ )?model)"
    r"(?![^.]{0,60}\b(too (big|large)|size|\d+ ?[MG]B))"
    r"|\b(is|are|it's) (\w+ )?(proprietary|confidential|private)\b"
    r"|(proprietary|confidential|private) (\w+ )?model|under (an )?NDA"
    r"|(不能|无法|不便|不方便)(公开|分享|提供)|保密|(公開|共有)でき(ない|ません)|no puedo compartir"
    r"|nicht (teilen|weitergeben)|ne peux pas partager",
    re.I,
)


def topic_of(clues: Clues, title: str, has_model: bool) -> Topic:
    sections = {block.section for block in clues.blocks if not block.post}
    said = _said(clues)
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
    if clues.error or any(clause.verdict == "fails" for clause in clues.title):
        return "bug"
    asks = _QUESTION.search(title) or any(map(_QUESTION_FORM.fullmatch, sections))
    complaint = _complaint(f"{title}. {said}", "")
    if complaint and not (asks and complaint == "speed"):
        return "bug"
    verdicts = {clause.verdict for clause in clues.clauses if not clause.post}
    if has_model and ("fails" in verdicts or re.search(r"\bI (would )?expect", said)):
        return "bug"
    if _WISH.search(said):
        return "feature"
    return "question" if asks or ("fails" not in verdicts and _ASKS_HOW.search(said)) else "bug"


def claim_of(clues: Clues, title: str, failing: Failing, worked_on: str | None) -> Claim:
    said = title + ". " + _said(clues)
    # What is said of the failing machine comes before what is said of one where it works.
    where = [
        answer(clues.fields, r"(target )?platform|os( platform.*)?|operating system|系统"),
        answer(clues.fields, r"architecture|arch|cpu|processor"),
        " ".join(
            clause.text
            for clause in (*clues.title, *clues.clauses)
            if clause.verdict == "fails" and not clause.post
        ),
        " ".join(clause.text for clause in clues.clauses if clause.verdict is None and not clause.post),
    ]
    in_browser = failing.runtime and failing.runtime.mentions.wraps and failing.runtime.real_pool == "browser"
    platform = "web" if in_browser else _first(_PLATFORMS, where)
    accelerated = any(backend.real_pool != "cpu" for backend in failing.backends)
    named = (
        _PHONE.search(said) if platform in ("ios", "android") else _GPU.search(said) if accelerated else None
    )
    complaint = "mismatch" if _is_own_assertion(clues) else _complaint(said, clues.error)
    if not clues.error and _compares(title):
        complaint = "mismatch"
    told = _complaint(said, "") if clues.error else None
    comparing = [
        text
        for text in re.split(r"\. ", said)
        if re.search(r"(?i)compar|differ|match|than|\bvs\b|same|consistent|from what", text)
    ]
    return Claim(
        error=clues.error or None,
        complaint=complaint,
        told=None if told == "error" else told,
        compares=complaint == "mismatch" and bool(_PASTED_COMPARISON.search(clues.error) or _compares(title)),
        language=_language(clues),
        platform=platform,
        processor=_first(_PROCESSORS, where),
        device=failing.elsewhere or (named[0] if named else None),
        worked_on=worked_on,
        compared_with=_first(_FRAMEWORKS, comparing) if complaint == "mismatch" else None,
    )


def is_private(clauses: Sequence[Clause]) -> bool:
    return bool(_PRIVATE.search(", ".join(clause.text for clause in clauses if clause.by_reporter)))


def _prose_lines(clues: Clues) -> list[str]:
    return [line for block in clues.blocks if block.kind == "prose" for line in block.text.splitlines()]


def _places_of_models(clues: Clues) -> list[str]:
    """A link often stands on the line after the sentence that offers it."""
    lines = _prose_lines(clues)
    return [
        place[0]
        for before, line in zip(["", *lines], lines, strict=False)
        if re.search(r"(?i)model|\.onnx", f"{before} {line}")
        for place in _PLACE.finditer(line)
    ]


def points_at_a_model(clues: Clues) -> bool:
    """Code or a tutorial that makes one is no model."""
    return not all(map(_RECIPE.search, _places_of_models(clues)))


def needs_no_file(clues: Clues, title: str) -> bool:
    """Whether the report's words speak against asking for its model."""
    lines, offered = _prose_lines(clues), _places_of_models(clues)
    text = "\n".join([title, *lines, clues.error])
    diagnosed = any(map(_LINE_OF_SOURCE.search, lines))
    return bool(offered or diagnosed or _NO_FILE_TITLE.search(title) or _NO_FILE_TEXT.search(text))


def _compares(title: str) -> bool:
    """Only a title is short enough for its words to be the complaint."""
    return bool(_DIFFERS.search(title) and _OUTPUTS.search(title))


def _language(clues: Clues) -> str | None:
    if any(block.kind == "python" and block.by_reporter for block in clues.blocks):
        return None
    foreign = [block.text for block in clues.blocks if block.kind == "foreign" and block.by_reporter]
    stated = _first(_LANGUAGES, [answer(clues.fields, r".* api"), _said(clues), *foreign])
    return stated or ("another language" if foreign else None)


def _said(clues: Clues) -> str:
    described = (b for b in clues.blocks if b.kind == "prose" and not b.post and b.section != "urgency")
    return ". ".join(block.text.replace("\n", " ") for block in described)


def _is_own_assertion(clues: Clues) -> bool:
    """The pasted error is the message of an `assert` in the report's script, which checks values."""
    kind, _, message = clues.error.partition("\n")[0].partition(": ")
    scripts = [block.text for block in clues.blocks if block.kind == "python"]
    own = re.compile(rf"^ *assert .*, f?['\"]{re.escape(message[:200])}", re.M)
    return kind == "AssertionError" and any(own.search(text) and _COMPARES.search(text) for text in scripts)


def _complaint(said: str, error: str) -> Complaint | None:
    if error:
        # An error's own words count only where they cannot be part of an ordinary exception.
        pasted = _first(_COMPLAINTS[:1], [error])
        if pasted or _PASTED_COMPARISON.search(error):
            return pasted or "mismatch"
        # The reporter's own check of the values raises too.
        own = re.match(r"AssertionError|(?!.*(Error|Exception))", error) and re.search(_OWN_CHECK, error)
        differs = "differ" in error or re.search(dict(_COMPLAINTS)["mismatch"], said + error, re.I)
        return "mismatch" if own and differs else "error"
    return _first(_COMPLAINTS, [said])


def _first(table: Sequence[tuple[_Name, str]], texts: Sequence[str]) -> _Name | None:
    return next((name for text in texts for name, pattern in table if re.search(pattern, text, re.I)), None)
