"""The sandbox's first script: makes `runners` importable, without the packages that lie beside it."""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("runners", Path(__file__).parents[1] / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["runners"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["runners"])
    getattr(importlib.import_module("runners.guest.server"), sys.argv[1])(*sys.argv[2:])
