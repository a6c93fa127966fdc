"""The forms of onnxruntime's messages, in each of its language bindings."""

from runners.spec import Phrase

_OP = r"(?P<op>[\w.:]+)"
_SOURCE = r"\S+:\d+ (?:operator ?\(\)|[^\]\n]{0,300}?)\]"

GRAMMAR = (
    # The status code: Python and C++, C#, Java, the web.
    Phrase(r"\[ONNXRuntimeError\] ?: \d+ : (?P<status>\w+) :", wraps=True),
    Phrase(r"\[ErrorCode:(?P<status>\w+)\]", wraps=True),
    Phrase(r"Error code - ORT_(?P<status>\w+) - message:", wraps=True),
    Phrase(r"(?:failed to call OrtRun\(\)\. )?ERROR_CODE: \d+, ERROR_MESSAGE:", wraps=True),
    Phrase(r"(?<![\w.])[\w.]*pybind11_state\.\w+:", wraps=True),
    # The log's line. Its colour codes are often pasted without their first character.
    Phrase(rf"\[[EF]:onnxruntime:[^,\n]{{0,60}}, ?{_SOURCE}", wraps=True),
    Phrase(rf"\[[WIV]:onnxruntime:[^,\n]{{0,60}}, ?{_SOURCE}", wraps=True, warns=True),
    # Loading.
    Phrase(r"Load model from .{0,300}? failed:|Exception during initialization:", "load", wraps=True),
    Phrase(r"Can't create a session\.", wraps=True),
    Phrase(r"This is an invalid model\.", "load", wraps=True),
    Phrase(r"\[(?:Shape|Type)InferenceError\]", "load", wraps=True),
    Phrase(rf"Node \((?P<node>[^()\n]*)\) Op \({_OP}\)", "load", wraps=True),
    Phrase(rf'In Node, \("(?P<node>[^"\n]*)", {_OP}, [^\n]*?\) , Error', "load", wraps=True),
    Phrase(
        rf"an implementation for (?:the node (?:\S*:)?)?{_OP}\(\d+\)(?: node with name '(?P<node>[^']*)')?",
        "load",
        lacks_op=True,
    ),
    Phrase(rf"Failed to find kernel for {_OP}", "load", lacks_op=True),
    Phrase(rf"No Op registered for {_OP} with", "load", lacks_op=True),
    Phrase(rf"Fatal error: {_OP}(?:\(-?\d+\))? is not a registered function", "load", any_model=True),
    Phrase(r"Type '[^'\n]*' of input parameter", "load", lacks_op=True),
    Phrase(rf"of (?:operator|Optype) \({_OP}\)", "load"),
    Phrase(r"in node \((?P<node>[^()\n]*)\)"),
    Phrase(rf"Unrecognized attribute: \w+ for operator {_OP}", "load"),
    Phrase(rf"(?:OpType|op_type|optype)[: ] ?{_OP}"),
    Phrase(r"support for models stamped with|Unsupported model IR version", "load", any_model=True),
    Phrase(r"Node input '(?P<tensor>[^']*)' is not a graph input", "load"),
    Phrase(rf"cannot resolve operator '{_OP}'", "load", lacks_op=True),
    Phrase(r"(?P<optimizer>\w+)::Apply(?:Impl)?\b"),
    # Running.
    Phrase(
        rf"Non-zero status code returned while running {_OP} node\.(?: Name: ?'(?P<node>[^']*)')?",
        "run",
        wraps=True,
    ),
    Phrase(r"Status Message:", wraps=True),
    Phrase(rf'Kernel "\[{_OP}\] (?P<node>[^"]*)" failed\.', "run", wraps=True),
    Phrase(r"(?:Got invalid dimensions|Invalid rank) for input: (?P<tensor>\S+)", "run", of_inputs=True),
    Phrase(
        r"Unexpected input data type|Invalid (?:Feed Input|input) [Nn]ame|are missing from input feed",
        of_inputs=True,
    ),
    Phrase(r"\b(?P<provider>[A-Z]\w+ExecutionProvider)\b"),
    Phrase(
        r"NO_?SUCH_?FILE|NoSuchFile|system error number|File doesn't exist"
        r"|Failed to (?:create \w+Provider|load (?:shared )?library)"
        r"|LoadLibrary failed|no kernel image|driver version is insufficient|_NOT_INITIALIZED|_ARCH_MISMATCH"
        r"|no CUDA-capable"
        r"|ALLOC_FAILED|out of memory|Failed to allocate memory|bad.alloc|Protobuf parsing failed",
        any_model=True,
    ),
)
