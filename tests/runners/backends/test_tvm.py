"""Each release of TVM gets an FFI package that it works with."""

import pytest

from runners import backends
from runners.calls.runner import Runner
from runners.host import this_host

TVM = backends.find("tvm")
# It segfaults with apache-tvm-ffi 0.1.16, which both releases admit.
ROUND_TRIP = """
import tvm
from tvm import relax

builder, x = relax.BlockBuilder(), relax.const([1.0, 2.0])
with builder.function("main", []):
    builder.emit_func_output(builder.emit(relax.op.add(x, x)))
module = relax.transform.LegalizeOps()(builder.get())
assert tvm.ir.load_json(tvm.ir.save_json(module)).script() == module.script()
"""


@pytest.mark.parametrize("version", ["0.26.0", backends.default_version(TVM)])
def test_a_module_is_saved_as_json_and_loaded_again(tmp_path, version):
    with Runner(this_host(), TVM, version, tmp_path) as runner:
        outcome = runner.script(ROUND_TRIP)
    assert outcome.status == "pass", outcome.log
