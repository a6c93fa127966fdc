"""One matcher, for pasted and observed errors alike."""

import pytest

from runners.symptom import Symptom, SymptomKind, is_warning, matches, observed, op_key, pasted

MISSING = (
    "[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for {} node with name '{}'"
)
BROADCAST = (
    "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running {op} node. "
    "Name:'{name}' Status Message: /src/element_wise_ops.h:{line} void onnxruntime::BroadcastIterator::"
    "Append(ptrdiff_t, ptrdiff_t) axis == 1 || axis == largest was false. "
    "Attempting to broadcast an axis by a dimension other than 1. {sizes}"
)
ADD = BROADCAST.format(op="Add", name="sum", line=540, sizes="3 by 4")
FUSION = "/b/fuse.cc:77 virtual Status ort::Fuse::Apply(ort::Graph&, ort::Node&) Its bound is a double"


def seen(message, **known):
    return observed(SymptomKind.ERROR, message, **known)


def test_the_facts_of_an_error_are_read_from_its_grammar():
    found = pasted(
        "[ErrorCode:Fail] Non-zero status code returned while running Reshape node. Name:'/head/Reshape' "
        "Status Message: CUDAExecutionProvider Input shape:{1,7,3}, requested shape:{2,9}"
    )
    assert (found.status, found.ops, found.node) == ("fail", {"Reshape"}, "/head/Reshape")
    assert (found.provider, found.shapes, found.stage) == ("CUDAExecutionProvider", ("1,7,3", "2,9"), "run")
    assert pasted(f"Exception during initialization: {FUSION}").optimizer == "Fuse"


@pytest.mark.parametrize(
    ("paste", "message", "same"),
    [
        (MISSING.format("Cos(7)", "/a/Cos"), MISSING.format("Cos(22)", ""), True),
        (MISSING.format("Trilu(14)", "x"), MISSING.format("Cos(7)", "x"), False),
        ("Could not find an implementation for the node Cos_4:Cos(7)", MISSING.format("Cos(7)", ""), True),
        (BROADCAST.format(op="Add", name="Add_9", line=505, sizes="8 by 9"), ADD, True),
        (BROADCAST.format(op="Mul", name="sum", line=540, sizes="3 by 4"), ADD, False),
        ("Attempting to broadcast an axis by a dimension other than 1", ADD, True),
        ("OnnxRuntimeException: [ErrorCode:RuntimeException] " + ADD.split(" : ")[-1], ADD, True),
        (
            "Non-zero status code returned while running Add node. Name:'sum' Status Message: No kernel",
            ADD,
            False,
        ),
        ("Non-zero status code returned while running Add node.", ADD, True),
        ("[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION :", ADD, False),
        ("Invalid rank for input: x Got: 1 Expected: 2", ADD, False),
        (
            "Unsupported function types ['lgamma.default']",
            "Unsupported function types ['erf.default']",
            False,
        ),
        (
            "convert function for op 'erf' not implemented",
            "convert function for op 'i0' not implemented",
            False,
        ),
        ("KeyError: 'stride'", "KeyError: 'stride'", True),
        ("KeyError: 'stride'", "KeyError: 'axis'", False),
        ("AssertionError: the rank is wrong", "AssertionError", False),
        ("FAIL : /src/fuse.cc:77 virtual Status ort::Fuse::Apply(ort::Graph &, ort::No", FUSION, True),
        (
            "FAIL : /src/fuse.cc:77 virtual Status ort::Fuse::Apply(ort::Graph &, ort::Node &) no axis",
            FUSION,
            False,
        ),
        ("FAIL : /src/fuse.cc:91 virtual Status ort::Fuse::Apply(ort::Graph &, ort::No", FUSION, False),
    ],
)
def test_a_paste_and_an_error(paste, message, same):
    assert matches(pasted(paste), seen(message, stage="run")) is same


def test_an_op_that_no_grammar_finds_still_tells_two_errors_apart():
    message = "the backend has no kernel for {} on this type of tensor"
    assert matches(pasted(message.format("Cos")), seen(message.format("Cos"), ops=["Cos"]))
    assert not matches(pasted(message.format("Trilu")), seen(message.format("Cos"), ops=["Cos"]))


LOOKUP = "graph.cc:29 Attempting to get index by a name which does not exist"


@pytest.mark.parametrize(
    ("cause", "message", "on_another_release", "on_the_same"),
    [
        ("Fail", LOOKUP, True, True),
        ("Fail", "graph.cc:41 Attempting to get an input's index by a name that is unknown", True, False),
        ("RuntimeException", LOOKUP, True, False),
        (
            "RuntimeException",
            "graph.cc:29 Attempting to get a tensor by a name of the wrong type",
            False,
            False,
        ),
        ("Fail", "model.cc:150 Unsupported model IR version: 10, max supported IR version: 9", False, False),
    ],
)
def test_between_releases_an_error_may_change_its_wording_or_its_type_but_not_both(
    cause, message, on_another_release, on_the_same
):
    here = seen(LOOKUP, cause="Fail", release="1")
    assert matches(here, seen(message, cause=cause, release="2")) is on_another_release
    assert matches(here, seen(message, cause=cause, release="1")) is on_the_same


def test_crashes_match_by_signal_and_nothing_matches_the_unknown():
    def crash(signal):
        return observed(SymptomKind.CRASH, "", cause=signal)

    assert matches(Symptom(SymptomKind.CRASH), crash("SIGFPE"))
    assert matches(crash("SIGABRT"), crash("SIGSEGV"))
    assert not matches(crash("SIGFPE"), crash("SIGSEGV"))
    assert not matches(Symptom(SymptomKind.UNKNOWN), Symptom(SymptomKind.UNKNOWN))
    assert not matches(Symptom(SymptomKind.CRASH), seen(ADD))


def test_a_warning_is_known_by_its_level_and_matched_without_its_prefix():
    line = (
        "2026-01-02 [W:onnxruntime:, frame.cc:{} Verify] Expected shape from model of {{1,{}}} does not match"
    )
    assert is_warning(line.format(8, 7))
    assert not is_warning("RuntimeWarning: You will not be able to run predict() on this Core ML model.")
    assert matches(
        pasted(line.format(8, 7), SymptomKind.WARNING), observed(SymptomKind.WARNING, line.format(91, 3))
    )


@pytest.mark.parametrize(
    "op",
    ["aten::sub", "aten.sub.Tensor", "sub.default", "sub.dim_IntList", "sub", "relax.sub", "relax.nn.sub"],
)
def test_frameworks_spell_one_op_in_many_ways(op):
    assert op_key(op) == "sub"


def test_an_error_that_is_shown_as_a_tuple_keeps_its_words():
    def seen(op, complaint, name):
        text = f"""ValueError: ('Op "{op}" (op_type: conv) Input {complaint}', 'bias', '{name}')"""
        return observed(SymptomKind.ERROR, text, release="9.0")

    constant = "bias must be const at compile time"
    assert matches(seen("12", constant, "3"), seen("y", constant, "c"))
    assert not matches(seen("12", constant, "3"), seen("12", "has a rank that no kernel takes", "3"))


def test_a_message_in_quotes_keeps_its_words():
    wrapping = "[ErrorCode:Fail] Node () Op (Pad) [ShapeInferenceError]"
    paste = pasted(f"OnnxRuntimeException: '{wrapping} Pads has incorrect number of values'")
    same = seen(f"{wrapping} Pads has incorrect number of values", stage="load")
    other = seen("Could not find an implementation for Pad(11) node", stage="load")
    assert matches(paste, same) and not matches(paste, other)
    assert not matches(pasted(f"{wrapping} 'Pads has incorrect number of values'"), other)
