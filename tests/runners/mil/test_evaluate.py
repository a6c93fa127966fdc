from pathlib import Path

import numpy as np
import pytest

from runners.adapters.mil import OPS
from tests.support.torch_guests import torch_guest


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    with torch_guest("coremltools", tmp_path_factory.mktemp("mil"), Path(__file__).parent) as guest:
        reply = guest.call("mil_models:run")
    assert reply.status == "pass", reply.message + reply.log
    return reply.value


def differing(model, tolerance):
    pairs = enumerate(zip(model["actual"], model["expected"], strict=True))
    return [at for at, (a, b) in pairs if a.shape != b.shape or not np.allclose(a, b, tolerance, tolerance)]


def test_every_model_agrees_with_torch(found):
    assert {name: wrong for name, model in found["models"].items() if (wrong := differing(model, 2e-5))} == {}


def test_every_op_is_in_a_model(found):
    used = {op for model in found["models"].values() for op in model["ops"]}
    assert {*OPS, "while_loop"} - used == set()


def test_a_package_in_half_precision_is_rounded(found):
    assert differing(found["half"], 1e-5)
    assert not differing(found["half"], 2e-3)


def test_what_cannot_be_known_is_not_guessed(found):
    assert found["refused"] == {name: name for name in found["unknowable"]}
