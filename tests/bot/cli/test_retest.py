"""`whichop retest` on a folder of `--out` folders, with real releases of TVM."""

import shutil
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

from bot.cli import main

MODELS = {
    # Wrong for NaN from 0.26.0 on.
    "sign": "g (float[2] x) => (float[2] y) { y = Sign(x) }",
    # Refused before 0.27.0.
    "prelu": "g (float[1,2,3,3] x) => (float[1,2,3,3] y) <float[2, 1, 1] s = {1, 2}> { y = PRelu(x, s) }",
}


def test_it_prints_fixes_and_gates_on_regressions(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.25.0")
    np.savez("nan.npz", x=np.array([1, np.nan], "float32"))
    for name, text in MODELS.items():
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), "net.onnx")
        files = ["net.onnx", "nan.npz"] if name == "sign" else ["net.onnx"]
        assert main(["run", *files, "--backend=tvm@0.25.0", "--no-rewrite", f"--out=made/{name}"]) == 0
    Path("net.onnx").unlink(), Path("nan.npz").unlink()
    shutil.move("made", "cases")
    monkeypatch.delenv("WHICHOP_NEWEST")

    def retest(folder, version):
        capsys.readouterr()
        status = main(["retest", folder, "--backend", f"tvm@{version}"])
        return status, [line.split("\t")[:3] for line in capsys.readouterr().out.splitlines()[:-1]]

    assert retest("cases", "0.27.0") == (1, [["REGRESSION", "sign", "Sign"], ["fixed", "prelu", "PRelu"]])
    # Its only pass is that of the retest before.
    assert retest("cases/prelu", "0.25.0") == (1, [["REGRESSION", "prelu", "PRelu"]])
    assert retest("cases/sign", "0.25.0") == (0, [["fixed", "sign", "Sign"]])
    shutil.rmtree("cases/sign/whichop-case/job")
    assert retest("cases/sign", "0.25.0") == (3, [["not run", "sign", "-"]])


@pytest.mark.parametrize(
    ("cases", "backend", "said"),
    [
        (".", "tvm", "needs a release or a build"),
        (".", "tvm@pr-132", "has no release pr-132"),
        (".", "tvm@0.26.0", "holds no folder"),
        ("nowhere", "tvm@0.26.0", "neither a folder nor OWNER/REPO"),
        ("acme/runtime", "tvm@0.26.0", "has no database"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, capsys, cases, backend, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHICHOP_DATA_DIR", str(tmp_path))
    assert main(["retest", cases, "--backend", backend]) == 2
    assert said in capsys.readouterr().err
