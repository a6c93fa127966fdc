from pathlib import Path

import pytest

from tests.support.torch_guests import for_op_db, torch_guest
from workers.torch.catalogue import every
from workers.torch.recording import Call
from workers.torch.script import Cure, script_for

RULES = {f"{rule.name}.{rule.op}": rule for rule in every()}


@pytest.fixture(scope="module")
def differences(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    with torch_guest("coremltools", folder, Path(__file__).parent, for_op_db()) as guest:
        guest.keep_imported("rule_samples")
        functions = {}
        for function in guest.call("rule_samples:functions").value:
            functions.setdefault(Call(function=function).op, []).append(function)
        rules = [
            (name, rule.op, functions.get(rule.op, []), script_for([Cure("None", rule)]))
            for name, rule in RULES.items()
        ]
        reply = guest.call("rule_samples:run", rules=rules)
    assert reply.status == "pass", reply.message + reply.log
    return reply.value


@pytest.mark.parametrize("name", RULES)
def test_a_rule_equals_its_op_wherever_it_applies(differences, name):
    assert differences[name], "it applied to no sample"
    assert [one for one in differences[name] if one][:3] == []
