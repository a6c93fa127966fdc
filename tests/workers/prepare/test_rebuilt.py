"""A report with only an error gets a model of our own, which is posted only if it tells something."""

import itertools

import onnx
import pytest
from msgspec.structs import replace
from onnx.reference import ReferenceEvaluator

from bot.cli.local import flow
from bot.cli.local.sources import Sources
from bot.intake import read
from bot.judge import would_start
from bot.pipeline import Choices, Done, Known, next_step, plan
from bot.render.headline import headline
from runners.calls.guest import Guest
from runners.host import this_host
from runners.symptom import particulars
from workers.contracts.sketch import Operand, Sketch
from workers.contracts.standard_ops import BY_LOWER_CASE
from workers.prepare.prepare import prepare
from workers.prepare.proposers.rebuilt import search
from workers.prepare.proposers.rebuilt.drafts import drafts
from workers.prepare.proposers.rebuilt.model import feeds_of, model_of

NO_KERNEL = "9 : NOT_IMPLEMENTED : Could not find an implementation for Atan(7) node with name 'angle'"
BAD_TYPE = (
    "10 : INVALID_GRAPH : Load model from a.onnx failed:This is an invalid model. Type Error: Type "
    "'tensor({})' of input parameter (41) of operator (Clip) in node (Clip_9) is invalid."
)
NO_FIT = (
    "1 : FAIL : Node (product) Op (MatMul) [ShapeInferenceError] "
    "Incompatible dimensions for matrix multiplication"
)
PRINTED = "```\nMatMul(a: float[2,3], b: float[4,5]) -> c\n```"


def report(error, words=""):
    text = f"onnxruntime fails to load my network. {words}\n\n```\n[ONNXRuntimeError] : {error}\n```"
    return read(text, title="It does not load")


def subjects(folder, told):
    return prepare(plan.materials(told, []), folder, this_host()).subjects


def answer(folder, told):
    sources = Sources(report=told, files=(), has_report_or_script=True)
    return flow.answer(sources, Choices(rewrite=False), folder, this_host(), offline=True, table=False).result


def test_a_private_model_is_rebuilt_and_the_type_at_fault_is_named(tmp_path):
    told = report(NO_KERNEL, "I cannot share the model. The input has shape [5, 3].")
    assert told.private and would_start(told)
    result = answer(tmp_path, told)
    assert (result.verdict, result.quiet) == ("reproduced", False)
    assert result.findings[0].culprit[0].inputs[0].shape == (5, 3)
    first, second, _ = headline(result).splitlines()
    assert first.startswith("**A model rebuilt from this report, not yours, gives the same error")
    assert "is `float64`, and runs when it is `float32`" in second


def test_a_type_that_a_later_opset_allows_names_that_opset(tmp_path):
    (subject,) = subjects(tmp_path, report(BAD_TYPE.format("int32")))
    assert subject.trigger == "it gives this error at opset 11, and runs at opset 12"
    assert [one.kind for one in subject.deviations] == ["rebuilt"]


def test_a_type_that_no_opset_allows_gets_those_that_run(tmp_path):
    (subject,) = subjects(tmp_path, report(BAD_TYPE.format("bool")))
    assert subject.trigger.startswith(
        "it gives this error when `input` is `bool`, and runs when it is `float32`"
    )


def test_an_op_of_an_opset_that_has_no_kernels_names_the_first_that_has(tmp_path):
    (subject,) = subjects(tmp_path, report(NO_KERNEL.replace("Atan(7)", "Tanh(1)")))
    assert subject.trigger == "it gives this error at opset 1, and runs at opset 7"


def test_a_node_of_another_opset_than_the_models_names_the_one_that_takes_it(tmp_path):
    error = (
        '10 : INVALID_GRAPH : This is an invalid model. In Node, ("cut", Clip, "", -1) : ("a") -> ("b") , '
        "Error Node(cut) with schema(::Clip:6) has input size 3 not in range [min=1, max=1]."
    )
    (subject,) = subjects(tmp_path, report(error))
    assert subject.trigger == "it gives this error at opset 7, and runs at opset 11"


def test_types_are_varied_on_the_rank_that_the_op_takes():
    def is_a_matrix(draft):
        return len(draft.leaves["A"].shape) == 2

    tried = list(itertools.islice(drafts(Sketch(ops=("Gemm",)), "", is_a_matrix), 100))
    retyped = [one for one in tried if one.leaves["A"].dtype != "float"]
    assert retyped and all(map(is_a_matrix, retyped))


def test_the_cpu_answers_for_a_gpu_when_neither_has_the_kernel(tmp_path):
    result = answer(tmp_path, report(NO_KERNEL, "It fails with the CUDA provider."))
    assert (result.verdict, result.quiet, result.findings[0].backend) == ("reproduced", False, "onnxruntime")
    running = "6 : RUNTIME_EXCEPTION : Non-zero status code returned while running Atan node. It is lost"
    assert report(running).sketch and not report(running, "It fails with the CUDA provider.").sketch


def test_a_torch_op_that_a_converter_lacks_is_rebuilt_as_one_call_and_cured(tmp_path):
    error = "NotImplementedError: PyTorch convert function for op 'lgamma' not implemented."
    told = read(f"coremltools 9.0 fails to convert my network.\n\n```\n{error}\n```", title="It fails")
    sources = Sources(report=told, files=(), has_report_or_script=True)
    result = flow.answer(sources, Choices(), tmp_path, this_host(), offline=True, table=False).result
    assert (result.verdict, result.quiet) == ("reproduced", False)
    assert "lgamma" in result.findings[0].culprit[0].op and result.workaround
    assert headline(result).startswith("**A model rebuilt from this report, not yours")


@pytest.mark.parametrize(
    ("error", "ops"),
    [
        ("6 : RUNTIME_EXCEPTION : top_k.cc:12 onnxruntime::TensorShape::Size() k was too large", ("TopK",)),
        ("1 : FAIL : void onnxruntime::PoolBase::Check() onnxruntime::PadBase::Check() it is odd", ("Pad",)),
        ("1 : FAIL : If the Size of a Range is Not known, Add it", ()),
        ("9 : NOT_IMPLEMENTED : Failed to find kernel for FusedGemm(1) (node fc)", ("Gemm",)),
    ],
)
def test_the_op_is_read_from_where_the_error_was_raised(error, ops):
    sketch = report(error).sketch
    assert (sketch.ops if sketch else ()) == ops


def test_a_plain_python_error_is_an_ops_only_by_the_title():
    text = (
        "TVM fails to import my ONNX model, which has a Softmax node.\n\n```\nValueError: not a constant\n```"
    )
    assert read(text, title="CumSum cannot be imported").sketch.ops == ("CumSum",)
    assert not read(text, title="It cannot be imported").sketch


def test_optional_operands_and_outputs_are_tried():
    sums = itertools.islice(drafts(Sketch(ops=("ReduceSum",), opset=13), ""), 50)
    assert any("axes" in feeds_of(one) for one in sums)
    pools = itertools.islice(drafts(Sketch(ops=("MaxPool",), opset=12), ""), 50)
    assert any(len(one.nodes[0].outputs) == 2 for one in pools)


def test_the_list_of_standard_ops_is_onnxs():
    assert set(BY_LOWER_CASE.values()) == {one.name for one in onnx.defs.get_all_schemas() if not one.domain}


def test_a_model_that_the_report_spells_out_gets_only_its_own_types():
    code = (
        "\n\n```python\nimport torch\ntorch.onnx.export(torch.nn.Tanh(), torch.ones(2).{}(), 'a.onnx')\n```"
    )
    assert report(NO_KERNEL, code.format("clone")).sketch.dtypes == ("float",)
    assert report(NO_KERNEL, code.format("double")).sketch.dtypes == ("float", "double")


def test_a_fused_op_is_drafted_with_a_neighbour():
    first, second = itertools.islice(drafts(Sketch(ops=("MatMul",), fused=True), ""), 2)
    assert [[node.op for node in one.nodes] for one in (first, second)] == [
        ["MatMul", "Relu"],
        ["Transpose", "MatMul"],
    ]


def test_listed_values_go_to_the_operands_of_their_names():
    listed = "\n\n```\ninput shape: [9]\nstarts = [7]\nends = [2]\nsteps = [-2]\n```"
    sketch = report("1 : FAIL : Node (a) Op (Slice) [ShapeInferenceError] It is lost", listed).sketch
    graph = model_of(next(drafts(sketch, ""))).graph
    weights = {one.name: onnx.numpy_helper.to_array(one).tolist() for one in graph.initializer}
    assert not graph.node[0].attribute
    assert weights == {"starts": [7], "ends": [2], "axes": [0], "steps": [-2]}
    assert [one.dim_value for one in graph.input[0].type.tensor_type.shape.dim] == [9]


def test_a_link_to_a_tutorial_is_no_model():
    assert report(NO_KERNEL, "I made the model as in https://docs.example/tutorial/export.html").sketch


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (NO_FIT, "\n\n" + PRINTED),  # Any shapes that do not fit give it.
        (NO_KERNEL, "It is all float32."),  # Only another type than theirs gives it.
        ("1 : FAIL : Node (a) Op (Atan) [ShapeInferenceError] An angle is lost", "It is double."),
    ],
)
def test_a_model_that_adds_nothing_or_fails_otherwise_is_not_posted(tmp_path, error, words):
    told = report(error, words)
    assert told.sketch
    result = answer(tmp_path, told)
    # An error that says which op is lacking needs no model.
    lacking = error == NO_KERNEL
    assert (result.verdict, result.quiet, result.findings) == ("needs-info", lacking, ())


def test_nothing_to_build_on_starts_nothing(monkeypatch):
    monkeypatch.setattr(Guest, "__enter__", lambda _: pytest.fail("a sandbox was started"))
    bare, custom = report("1 : FAIL : a key was not found"), report(NO_KERNEL.replace("Atan", "MyOwnOp"))
    assert isinstance(next_step(Known(report=bare, materials=plan.materials(bare, []))), Done)
    assert isinstance(next_step(Known(report=custom, materials=plan.materials(custom, []))), Done)
    assert not report(NO_FIT).sketch


@pytest.mark.parametrize(
    "words",
    [
        "The model is https://files.example/net.onnx",
        "My model comes from https://models.example/detector",
        "It happens on Android.",
    ],
)
def test_a_report_that_points_at_a_model_or_a_phone_is_not_rebuilt(words):
    assert report(NO_KERNEL).sketch and not report(NO_KERNEL, words).sketch


def test_no_type_is_guessed_on_another_release_than_the_reporters(tmp_path):
    assert not subjects(tmp_path, report(NO_KERNEL, "\n\nONNX Runtime version: 8f3ab12"))


def test_no_type_is_guessed_on_a_release_from_after_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "dated_releases", lambda *_: {})  # as where the old Pythons are lacking
    assert not subjects(tmp_path, replace(report(NO_KERNEL), date="2019-08-01"))


def test_a_given_file_is_never_replaced(tmp_path):
    (tmp_path / "net.onnx").write_text("not a model")
    materials = replace(plan.materials(report(NO_KERNEL), []), files=("net.onnx",))
    assert not prepare(materials, tmp_path, this_host()).subjects


@pytest.mark.parametrize(
    "graph",
    [
        "Softmax(x: float16[2,3], axis=0) -> h\nRelu(h) -> y",
        "graph g (\n  x[FLOAT16, 2x3]\n) {\n  h = Softmax[axis = 0](x)\n  y = Relu(h)\n}",
    ],
)
def test_a_printed_graph_is_read(graph):
    first, second = report(NO_KERNEL, f"\n\n```\n{graph}\n```").sketch.nodes
    assert (first.op, first.attributes, second.op) == ("Softmax", {"axis": 0}, "Relu")
    assert first.inputs == (Operand("x", "float16", (2, 3)),)
    assert first.outputs == (second.inputs[0].name,)


def test_sentences_give_hints():
    sketch = report(
        NO_KERNEL, "At opset 15 with mode='wrap', a Pool2d(7) on an fp16 input of 1x3x8x8."
    ).sketch
    assert sketch == Sketch(
        ops=("Atan",), opset=15, dtypes=("float16",), shapes=((1, 3, 8, 8),), attributes={"mode": "wrap"}
    )


def test_an_errors_particulars_leave_out_its_wrapping():
    error = "[ONNXRuntimeError] : 1 : FAIL : pad.cc:12 Node (n_3) Op (Pad) 'tensor(int8)' has rank 5."
    assert particulars(error) == ["tensor(int8)", "5"]
    assert particulars("no implementation for the node block/4/turn:Atan(7)") == ["7"]


@pytest.mark.parametrize("op", ["Split", "Resize", "Reshape", "Expand", "Tile"])
def test_a_draft_does_not_hand_its_input_on(op):
    draft = next(drafts(Sketch(ops=(op,), opset=13), ""))
    feeds = feeds_of(draft)
    (given,) = feeds.values()
    assert ReferenceEvaluator(model_of(draft)).run(None, feeds)[0].shape != given.shape


@pytest.mark.parametrize(
    "op", ["Conv", "Resize", "Where", "Slice", "Gather", "TopK", "BatchNormalization", "MaxPool", "OneHot"]
)
def test_the_first_draft_of_an_op_is_valid(op):
    draft = next(drafts(Sketch(ops=(op,)), ""))
    inferred = onnx.shape_inference.infer_shapes(model_of(draft), strict_mode=True).graph
    types = {one.name: one.type for one in (*inferred.value_info, *inferred.output)}
    onnx.checker.check_model(model_of(draft, types), full_check=True)


def test_an_errors_list_of_numbers_is_a_shape():
    error = "1 : FAIL : Non-zero status code returned while running LRN node. Too many axes. X: {1,4,3,3,3}"
    assert report(error).sketch.shapes == ((1, 4, 3, 3, 3),)
