"""The values that onnxruntime's Objective-C and JavaScript APIs can pass in and read back."""

from dataclasses import dataclass

from workers.onnx.limits.limit import Breach, Limit, Release, Survey
from workers.onnx.limits.typed import Typed

COMMON = ("float32", "int8", "uint8", "int32", "int64", "string")
JAVASCRIPT = (*COMMON, "bool", "float16", "float64", "int16", "uint16", "uint32", "uint64")
CONTAINERS = {"sequence_type": "sequence", "map_type": "map", "sparse_tensor_type": "sparse tensor"}


@dataclass(frozen=True)
class Api:
    backend: str
    title: str
    since: Release
    dtypes: tuple[str, ...]
    source: str
    refuses_value: tuple[str, ...]  # its words for a value that is not a tensor
    refuses_dtype: tuple[str, ...]


# For each backend, the newest row first.
APIS = (
    Api(
        "onnxruntime-objc",
        "Objective-C",
        (0, 0),
        (*COMMON, "uint32", "uint64"),
        "objectivec/ort_enums.mm",
        ("unsupported value type", "ORTValue is not a tensor"),
        ("unsupported tensor element type",),
    ),
    Api(
        "onnxruntime-node",
        "Node.js",
        (0, 0),
        JAVASCRIPT,
        "js/node/src/tensor_helper.cc",
        ("Non tensor type",),
        ("unsupported tensor type", "unsupported element type", "unsupported data type"),
    ),
    Api(
        "onnxruntime-react-native",
        "React Native",
        (1, 24),
        JAVASCRIPT,
        "js/react_native/cpp/TensorUtils.cpp",
        ("tensor type", "not a tensor", "non-tensor"),
        ("Unsupported or unknown tensor data type",),
    ),
    Api(
        "onnxruntime-react-native",
        "React Native",
        (0, 0),
        (*COMMON, "bool", "float64", "int16"),
        "js/react_native/ios/TensorHelper.mm",
        ("only tensor type is supported", "Not supported type"),
        ("unsupported tensor type", "Unexpected type", "Unexpected value"),
    ),
)


def _container(view: Typed, name: str) -> str | None:
    kind = view.types[name]
    word = CONTAINERS.get(kind.WhichOneof("value") or "")
    maps = word == "sequence" and kind.sequence_type.elem_type.HasField("map_type")
    return "sequence of maps" if maps else word


def survey(view: Typed, backend: str, release: Release) -> Survey:
    api = next(api for api in APIS if api.backend == backend and api.since <= release)
    not_tensor = Limit("tensors only", True, api.source, api.refuses_value, stage="run")
    element = Limit("element type", True, api.source, api.refuses_dtype, stage="run")
    breaches = []
    for role, verb, names in (("output", "read", view.outputs), ("input", "make", view.fed)):
        for name in names:
            nodes = (view.producer[name],) if name in view.producer else tuple(view.readers.get(name, [])[:1])
            dtype = view.dtype(name)
            if container := _container(view, name):
                message = (
                    f"The {role} `{name}` is a {container}, and the {api.title} API can {verb} only tensors."
                )
                breaches.append(Breach(not_tensor, name, nodes, message))
            elif dtype and dtype not in api.dtypes:
                message = f"The {role} `{name}` is {view.spell(name)}, a type that the {api.title} API lacks."
                breaches.append(Breach(element, name, nodes, message))
    return Survey(tuple(breaches))
