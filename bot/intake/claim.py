"""What the reporter says happens, and where."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

from bot.intake.backends import Clues, Failing
from bot.intake.fields import answer
from bot.intake.python import IMPORT
from workers.contracts.subject import Claim

Complaint = Literal["error", "crash", "hang", "mismatch", "speed"]
_Name = TypeVar("_Name")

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
_STOPS = re.compile(
    r"(?i)error|exception|fail|crash|thr[oe]w|rais(e|ing)|refus|reject|invalid|unable|unsupported|can ?not"
    r"|(not|n't) (\w+ )?(work|load|run|support|implement|conver|export|compil|import)|[^ -~\s]{4}"
    r"|\b(seg)?fault|abort|panic|\b(assert(s|ion)?|hangs?|dies|stops|breaks?|broken?)\b"
    r"|\b(fall[ao]\b|falha|err[oe])|fehl|échou|stürzt"
)
_PASTED_COMPARISON = re.compile(
    r"Mismatched elements|Not equal to tolerance|Tensor-likes are not|Arrays are not"
)
_DIFFERS = re.compile(r"(?i)differ|inconsisten|mismatch|discrepan|(not|n't) (the )?(same|match|equal)|不一致")
_OUTPUTS = re.compile(r"(?i)(result|output|prediction|value|score)s?\b(?! (shape|size|name|type))|结果")
_LANGUAGES = (
    ("C#", r"c#|csharp|\.net\b"),
    ("C++", r"c\+\+|(?<![.\w])cpp\b|^c$|\bOrt::"),
    ("Java", r"\bjava\b|kotlin"),
    ("JavaScript", r"javascript|typescript|node\.?js"),
    ("Objective-C", r"objective-c|\bswift\b"),
    ("Rust", r"\brust\b"),
)
_DEFINITION = re.compile(r"^ *(def|class) \w", re.M)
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


def claim_of(clues: Clues, title: str, failing: Failing, worked_on: str | None) -> Claim:
    said = title + ". " + said_in(clues)
    # What is said of the failing machine comes before what is said of one where it works.
    where = [
        answer(clues.fields, r"(target )?platform|os( platform.*)?|operating system|系统"),
        answer(clues.fields, r"architecture|arch|cpu|processor"),
        " ".join(
            clause.text
            for clause in (*clues.title, *clues.clauses)
            if clause.sense == "fails" and not clause.post
        ),
        " ".join(clause.text for clause in clues.clauses if clause.sense is None and not clause.post),
    ]
    in_browser = failing.runtime and failing.runtime.mentions.wraps and failing.runtime.real_pool == "browser"
    platform = "web" if in_browser else _first(_PLATFORMS, where)
    accelerated = any(backend.real_pool != "cpu" for backend in failing.backends)
    named = (
        _PHONE.search(said) if platform in ("ios", "android") else _GPU.search(said) if accelerated else None
    )
    complaint = "mismatch" if _is_own_assertion(clues) else complaint_of(said, clues.error)
    if not clues.error and _compares(title):
        complaint = "mismatch"
    told = complaint_of(said, "") if clues.error else None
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
        language=_language(clues, title),
        platform=platform,
        processor=_first(_PROCESSORS, where),
        device=failing.elsewhere or (named[0] if named else None),
        worked_on=worked_on,
        compared_with=_first(_FRAMEWORKS, comparing) if complaint == "mismatch" else None,
    )


def _compares(title: str) -> bool:
    """Only a title is short enough for its words to be the complaint."""
    return bool(_DIFFERS.search(title) and _OUTPUTS.search(title))


def _language(clues: Clues, title: str) -> str | None:
    if code := [block.text for block in clues.blocks if block.kind == "python" and block.by_reporter]:
        # A call in most languages is valid Python too.
        surely_python = any(IMPORT.search(text) or _DEFINITION.search(text) for text in code)
        return None if surely_python else _first(_LANGUAGES, [title])
    foreign = [block.text for block in clues.blocks if block.kind == "foreign" and block.by_reporter]
    stated = _first(_LANGUAGES, [answer(clues.fields, r".* api"), title, said_in(clues), *foreign])
    return stated or ("another language" if foreign else None)


def tells_of_failure(clues: Clues, title: str) -> bool:
    """Whether any word says that something stops. With no words at all, nothing says otherwise."""
    said = said_in(clues)
    return not said or bool(_STOPS.search(f"{title}. {said}"))


def said_in(clues: Clues) -> str:
    described = (b for b in clues.blocks if b.kind == "prose" and not b.post and b.section != "urgency")
    return ". ".join(block.text.replace("\n", " ") for block in described)


def _is_own_assertion(clues: Clues) -> bool:
    """The pasted error is the message of an `assert` in the report's script, which checks values."""
    kind, _, message = clues.error.partition("\n")[0].partition(": ")
    scripts = [block.text for block in clues.blocks if block.kind == "python"]
    own = re.compile(rf"^ *assert .*, f?['\"]{re.escape(message[:200])}", re.M)
    return kind == "AssertionError" and any(own.search(text) and _COMPARES.search(text) for text in scripts)


def complaint_of(said: str, error: str) -> Complaint | None:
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
