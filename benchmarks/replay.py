"""Time `whichop replay` on 1,000 generated issues with nothing to run, and again when all are done.

Usage: python benchmarks/replay.py. Exits 1 if the first pass takes a minute.
"""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ISSUES = 1000
MOST_SECONDS = 60

FORM = """### Describe the issue

{}

### To reproduce

It began after we upgraded, and happens on every machine that we tried. We saw nothing about it in the notes.

### Platform

Linux

### ONNX Runtime Version or Commit ID

1.20.1

### Execution Provider

Default CPU
"""
LOG = "".join(
    f"2024-03-31 10:00:{n:02} [I:onnxruntime:, inference_session.cc:{n}] Step {n} of 25\n" for n in range(25)
)
KINDS = {
    "Add fails": FORM.format(
        f"My model fails.\n```\n{LOG}[ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while "
        "running Add node. Name:'add_@' Status Message: Attempting to broadcast an axis\n```"
    ),
    "Import fails": FORM.format(f"```\n{LOG}ImportError: DLL load failed while importing module_@\n```"),
    "[Performance] Slow": FORM.format("Inference takes @ ms, which is three times slower than before."),
    "[Build] Linking fails": FORM.format(f"```\n{LOG}ld: undefined reference to `symbol_@'\n```"),
    "[Feature Request] Fortran": "### Describe the feature request\n\nPlease add API number @ for Fortran.",
}


def issue(number: int) -> dict[str, object]:
    title, body = list(KINDS.items())[number % len(KINDS)]
    return {
        "number": number,
        "title": title,
        "body": body.replace("@", str(number)),
        "user": {"login": "reporter", "type": "User"},
        "created_at": "2024-03-31T10:00:00Z",
        "html_url": f"https://github.com/acme/runtime/issues/{number}",
    }


def timed(name: str, issues: Path, out: Path) -> float:
    command = [sys.executable, "-m", "bot", "replay", str(issues), "--offline", "--out", str(out)]
    started = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds = time.monotonic() - started
    assert len(list(out.glob("*/result.json"))) == ISSUES
    print(f"{name}: {seconds:.1f} s; {done.stdout.partition(':')[0]}")
    return seconds


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        issues, out = Path(folder, "issues.json"), Path(folder, "out")
        issues.write_text(json.dumps([issue(number) for number in range(1, ISSUES + 1)]))
        seconds = timed("First pass", issues, out)
        timed("Resumed", issues, out)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MiB")
    return int(seconds >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
