-- The whole database as whichop 0.1.0 left it: four issues that were answered, and one digest's runs.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('first');
CREATE TABLE cases (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	repository_id BIGINT NOT NULL, 
	number BIGINT NOT NULL, 
	issue_id BIGINT NOT NULL, 
	title TEXT NOT NULL, 
	open BOOLEAN NOT NULL, 
	created_at DOUBLE NOT NULL, 
	fingerprint TEXT, 
	muted BOOLEAN NOT NULL, 
	last_command BIGINT NOT NULL, 
	brought TEXT NOT NULL, 
	comment_id BIGINT, 
	comment_digest TEXT, 
	shown_job TEXT, 
	posting_at DOUBLE, 
	label TEXT, 
	due_at DOUBLE, 
	failures INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	CONSTRAINT fk_cases_repository_id FOREIGN KEY(repository_id) REFERENCES repositories (id) ON DELETE CASCADE, 
	CONSTRAINT uq_cases_repository_id_number UNIQUE (repository_id, number)
);
INSERT INTO "cases" VALUES(1,5000000000,1,5000000001,'PRelu does not import',1,1.7982082415086436272e+09,'9eddee8f02011859b8c2ab26e8ec14f8ae6dbc950034cfd1e7877696feb63751',0,0,'[]',5000000002,'3ed985b4844c8c3a86015014a8f59c50f4869a94fcfcb512fce76539d9ff92bc','8f8b47005be824e740a9ad501b9a2a86',NULL,NULL,NULL,0,0);
INSERT INTO "cases" VALUES(2,5000000000,2,5000000003,'Wrong values',1,1.79820827948640298843e+09,'08bb162a5468ca823d208a0a5c109ba9d57e6acb51ff373563baf04cdb03ecf5',0,0,'[]',5000000004,'7a9e4a799def08c9d20b212956e215fd559a138ff18cbb629f89ebdc604a6aad','d382ac6a0b86bccb033952584063f45b',NULL,NULL,NULL,0,0);
INSERT INTO "cases" VALUES(3,5000000000,3,5000000005,'The model does not load',1,1.79820829404892110819e+09,'11b42427d032104f066ca2ef08c841fda0510e36d6f37f402dd86fff20f5d950',0,0,'[]',5000000006,'1022f37ee0d7117e60d768f2ca29db84bb10a775ad3e0465942c0da2250f0cc2','9489fd2bc13deb30f76fcbe2ab627d93',NULL,NULL,NULL,0,0);
INSERT INTO "cases" VALUES(4,5000000000,4,5000000007,'Reshape fails',1,1.7982083033232367039e+09,'a32511b80673ebf2b197ec3274bf23d2575349691d014686f876dce58713a57f',0,0,'[]',5000000008,'7b1f4488d8275e393c423917503441e4e069e317ea2683f5ef06b12023812be7','84ebe3db87e768653401461f25af20b4',NULL,NULL,NULL,0,0);
CREATE TABLE deliveries (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	event TEXT, 
	received_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	failures INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	CONSTRAINT pk_deliveries PRIMARY KEY (id)
);
INSERT INTO "deliveries" VALUES('476dd4bb-e94f-4b85-adca-a3a12e98aebc','issues',NULL,1.79820823839120149615e+09,NULL,0,0);
INSERT INTO "deliveries" VALUES('c7c55221-eee4-4d6a-a3d3-eed4a3f858ae','issue_comment',NULL,1.79820827931053256985e+09,NULL,0,0);
INSERT INTO "deliveries" VALUES('e090bae3-2c8d-440f-9031-157440adc95d','issues',NULL,1.79820827935835719107e+09,NULL,0,0);
INSERT INTO "deliveries" VALUES('1340da62-714b-4266-ae21-16205c9d0743','issue_comment',NULL,1.79820829304865622525e+09,NULL,0,0);
INSERT INTO "deliveries" VALUES('ea03c046-19cd-4b75-b309-5691d10ac37a','issues',NULL,1.79820829345838284494e+09,NULL,0,0);
INSERT INTO "deliveries" VALUES('f34ccc5b-a087-4d29-bd5c-68182adbb979','issue_comment',NULL,1.79820830311272525782e+09,NULL,0,0);
INSERT INTO "deliveries" VALUES('e6c5d0e7-5d90-4193-9d1b-27f22cc0fe60','issues',NULL,1.79820830320354390144e+09,NULL,0,0);
INSERT INTO "deliveries" VALUES('0d90df5d-b623-49f1-be78-86d2cb00a1f1','issue_comment',NULL,1.79820830359015393254e+09,NULL,0,0);
CREATE TABLE digests (
	id INTEGER NOT NULL, 
	repository_id BIGINT NOT NULL, 
	week TEXT NOT NULL, 
	state TEXT NOT NULL, 
	number BIGINT, 
	started_at DOUBLE NOT NULL, 
	posting_at DOUBLE, 
	finished_at DOUBLE, 
	CONSTRAINT pk_digests PRIMARY KEY (id), 
	CONSTRAINT fk_digests_repository_id FOREIGN KEY(repository_id) REFERENCES repositories (id) ON DELETE CASCADE, 
	CONSTRAINT uq_digests_repository_id_week UNIQUE (repository_id, week)
);
CREATE TABLE erasures (
	id INTEGER NOT NULL, 
	scope TEXT NOT NULL, 
	tokens TEXT NOT NULL, 
	until DOUBLE NOT NULL, 
	CONSTRAINT pk_erasures PRIMARY KEY (id)
);
CREATE TABLE history (
	id INTEGER NOT NULL, 
	job_id TEXT NOT NULL, 
	backend TEXT NOT NULL, 
	version TEXT, 
	pool TEXT NOT NULL, 
	model TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	reason TEXT, 
	signature TEXT, 
	op TEXT, 
	device TEXT, 
	tools TEXT NOT NULL, 
	week TEXT, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_history PRIMARY KEY (id), 
	CONSTRAINT fk_history_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "history" VALUES(1,'8f8b47005be824e740a9ad501b9a2a86','tvm','0.26.0','cpu','original','fails',NULL,'Unsupported PRelu shape','PRelu',NULL,'{"whichop":"0.1.0"}',NULL,1.79820827908140826222e+09);
INSERT INTO "history" VALUES(2,'d382ac6a0b86bccb033952584063f45b','tvm','0.26.0','cpu','original','passes',NULL,NULL,NULL,NULL,'{"whichop":"0.1.0"}',NULL,1.79820829293443822864e+09);
INSERT INTO "history" VALUES(3,'9489fd2bc13deb30f76fcbe2ab627d93','onnxruntime','1.32.0','cpu','original','fails',NULL,'invalid-model','Add',NULL,'{"whichop":"0.1.0"}',NULL,1.79820830294728755955e+09);
INSERT INTO "history" VALUES(4,'8f8b47005be824e740a9ad501b9a2a86','tvm','0.27.0','cpu','minimal','passes',NULL,NULL,NULL,NULL,'{"whichop":"0.1.0"}','2026-W52',1.79820831526232576373e+09);
INSERT INTO "history" VALUES(5,'d382ac6a0b86bccb033952584063f45b','tvm','0.27.0','cpu','original','passes',NULL,NULL,NULL,NULL,'{"whichop":"0.1.0"}','2026-W52',1.79820832032227706908e+09);
INSERT INTO "history" VALUES(6,'8f8b47005be824e740a9ad501b9a2a86','tvm','0.27.0','cpu','original','passes',NULL,NULL,NULL,NULL,'{"whichop":"0.1.0"}','2026-W52',1.79820833244800090786e+09);
INSERT INTO "history" VALUES(7,'8f8b47005be824e740a9ad501b9a2a86','tvm','0.27.0','cpu','minimal','passes',NULL,NULL,NULL,NULL,'{"whichop":"0.1.0"}','2026-W52',1.79820834127672314639e+09);
INSERT INTO "history" VALUES(8,'8f8b47005be824e740a9ad501b9a2a86','tvm','0.27.0','cpu','original','passes',NULL,NULL,NULL,NULL,'{"whichop":"0.1.0"}','2026-W52',1.7982083502962143421e+09);
CREATE TABLE jobs (
	id TEXT NOT NULL, 
	case_id INTEGER NOT NULL, 
	serial INTEGER NOT NULL, 
	cause TEXT NOT NULL, 
	page TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	person BIGINT NOT NULL, 
	asked BOOLEAN NOT NULL, 
	by_maintainer BOOLEAN NOT NULL, 
	targets TEXT NOT NULL, 
	bisect BOOLEAN NOT NULL, 
	report TEXT NOT NULL, 
	materials TEXT, 
	unfetched TEXT NOT NULL, 
	available TEXT NOT NULL, 
	files TEXT NOT NULL, 
	ended TEXT, 
	finished_at DOUBLE, 
	verdict TEXT, 
	finding TEXT, 
	likeness TEXT, 
	comment TEXT, 
	wanted BOOLEAN NOT NULL, 
	due_at DOUBLE, 
	failures INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_case_id FOREIGN KEY(case_id) REFERENCES cases (id) ON DELETE CASCADE, 
	CONSTRAINT uq_jobs_case_id_serial UNIQUE (case_id, serial), 
	CONSTRAINT uq_jobs_page UNIQUE (page)
);
INSERT INTO "jobs" VALUES('8f8b47005be824e740a9ad501b9a2a86',1,1,'476dd4bb-e94f-4b85-adca-a3a12e98aebc','0f0edc86c9f2b52e159a8e83243b2075','8f8b47005be824e740a9ad501b9a2a86',1.7982082415602450371e+09,1993793778,0,0,'[]',0,'{"title":"PRelu does not import","topic":"bug","date":"2026-12-25","links":[],"hub_models":[],"scripts":[{"source":"import numpy as np\nimport onnx\nimport tvm\nfrom onnx import helper, numpy_helper\nfrom tvm.relax.frontend.onnx import from_onnx\n\nrandom = np.random.default_rng(7)\n\n\ndef weight(name, *shape):\n    return numpy_helper.from_array(random.normal(0, 0.3, shape).astype(\"float32\"), name)\n\n\nnodes = [\n    helper.make_node(\"Conv\", [\"image\", \"w1\"], [\"stem\"], \"stem/Conv\", pads=[1, 1, 1, 1]),\n    helper.make_node(\"PRelu\", [\"stem\", \"slope\"], [\"act\"], \"stem/PRelu\"),\n    helper.make_node(\"Conv\", [\"act\", \"w2\"], [\"mixed\"], \"block/Conv\"),\n    helper.make_node(\"Add\", [\"mixed\", \"act\"], [\"sum\"], \"block/Add\"),\n    helper.make_node(\"GlobalAveragePool\", [\"sum\"], [\"pooled\"], \"head/Pool\"),\n    helper.make_node(\"Flatten\", [\"pooled\"], [\"flat\"], \"head/Flatten\"),\n    helper.make_node(\"MatMul\", [\"flat\", \"w3\"], [\"scores\"], \"head/MatMul\"),\n]\ngraph = helper.make_graph(\n    nodes,\n    \"stem\",\n    [helper.make_tensor_value_info(\"image\", onnx.TensorProto.FLOAT, [1, 3, 8, 8])],\n    [helper.make_tensor_value_info(\"scores\", onnx.TensorProto.FLOAT, [1, 4])],\n    [weight(\"w1\", 6, 3, 3, 3), weight(\"slope\", 6, 1, 1), weight(\"w2\", 6, 6, 1, 1), weight(\"w3\", 6, 4)],\n)\nmodel = helper.make_model(graph, opset_imports=[helper.make_opsetid(\"\", 17)], ir_version=8)\n\ntvm.compile(from_onnx(model), target=\"llvm\")\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"packages":[],"versions":{"apache-tvm":"0.26.0","python":"3.11"},"targets":[{"backend":"tvm","version":"0.26.0","options":{}}],"claim":{"error":"ValueError: Unsupported PRelu slope shape: R.shape([6, 1, 1])","complaint":"error","platform":"linux","processor":null,"device":null,"compared_with":null,"worked_on":null},"private":false,"unusable":null}','{"files":[],"scripts":[{"source":"import numpy as np\nimport onnx\nimport tvm\nfrom onnx import helper, numpy_helper\nfrom tvm.relax.frontend.onnx import from_onnx\n\nrandom = np.random.default_rng(7)\n\n\ndef weight(name, *shape):\n    return numpy_helper.from_array(random.normal(0, 0.3, shape).astype(\"float32\"), name)\n\n\nnodes = [\n    helper.make_node(\"Conv\", [\"image\", \"w1\"], [\"stem\"], \"stem/Conv\", pads=[1, 1, 1, 1]),\n    helper.make_node(\"PRelu\", [\"stem\", \"slope\"], [\"act\"], \"stem/PRelu\"),\n    helper.make_node(\"Conv\", [\"act\", \"w2\"], [\"mixed\"], \"block/Conv\"),\n    helper.make_node(\"Add\", [\"mixed\", \"act\"], [\"sum\"], \"block/Add\"),\n    helper.make_node(\"GlobalAveragePool\", [\"sum\"], [\"pooled\"], \"head/Pool\"),\n    helper.make_node(\"Flatten\", [\"pooled\"], [\"flat\"], \"head/Flatten\"),\n    helper.make_node(\"MatMul\", [\"flat\", \"w3\"], [\"scores\"], \"head/MatMul\"),\n]\ngraph = helper.make_graph(\n    nodes,\n    \"stem\",\n    [helper.make_tensor_value_info(\"image\", onnx.TensorProto.FLOAT, [1, 3, 8, 8])],\n    [helper.make_tensor_value_info(\"scores\", onnx.TensorProto.FLOAT, [1, 4])],\n    [weight(\"w1\", 6, 3, 3, 3), weight(\"slope\", 6, 1, 1), weight(\"w2\", 6, 6, 1, 1), weight(\"w3\", 6, 4)],\n)\nmodel = helper.make_model(graph, opset_imports=[helper.make_opsetid(\"\", 17)], ir_version=8)\n\ntvm.compile(from_onnx(model), target=\"llvm\")\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"hub_models":{},"packages":[],"versions":{"apache-tvm":"0.26.0","python":"3.11"},"date":"2026-12-25","targets":[{"backend":"tvm","version":"0.26.0","options":{}}],"claim":{"error":"ValueError: Unsupported PRelu slope shape: R.shape([6, 1, 1])","complaint":"error","platform":"linux","processor":null,"device":null,"compared_with":null,"worked_on":null}}','[]','["onnxruntime","onnxruntime-objc","onnxruntime-node","onnxruntime-react-native","tvm"]','{"out/cd0cdcd15ad1/b49babfc/minimal.npz":{"digest":"d92068625402df5b84fab932b7cdeaeb8ab26d432d025e62a38ce477e795d5a6","size":408},"out/cd0cdcd15ad1/b49babfc/minimal.onnx":{"digest":"ddc37bb76e566b49535dd4f4f9d03e1ff0c412fb058915071515b22fda479ee7","size":154},"out/cd0cdcd15ad1/b49babfc/repro.py":{"digest":"5e23fa48cf2eab097d2c22d83fe3649e0eeb7ad4efffb9bff6552328989a5414","size":1786},"out/cd0cdcd15ad1/rewrite.py":{"digest":"4bddffb6decab21aa5bb3378f98312ac572c74f7401a2bbb6b7b6215deac2437","size":14896},"out/cd0cdcd15ad1/rewritten.onnx":{"digest":"3936322000d941059bbdd3dd8fe456a45708240d4f874400cfbcfe62f3ed3c99","size":1370},"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx":{"digest":"dc2657ed1f63af5802599bd41c5e37981dec05ab6ad12f93e70f883c1fce995e","size":1351}}',NULL,1.79820827931840610501e+09,'reproduced','{"backend":"tvm","version":"0.26.0","evidence":"executed","kind":"error","message":"Unsupported PRelu slope shape: R.shape([6, 1, 1])","stage":"import","signature":"Unsupported PRelu shape","culprit":[{"name":"stem/PRelu","op":"PRelu","inputs":[{"name":"stem","dtype":"float32","shape":[1,6,8,8],"role":"X","constant":false},{"name":"slope","dtype":"float32","shape":[6,1,1],"role":"slope","constant":true}],"outputs":[{"name":"act","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{},"inside":null}],"whole_graph":null,"neighbours":[{"name":"stem/Conv","op":"Conv","inputs":[{"name":"image","dtype":"float32","shape":[1,3,8,8],"role":"X","constant":false},{"name":"w1","dtype":"float32","shape":[6,3,3,3],"role":"W","constant":true}],"outputs":[{"name":"stem","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{"pads":"[1, 1, 1, 1]"},"inside":null},{"name":"block/Conv","op":"Conv","inputs":[{"name":"act","dtype":"float32","shape":[1,6,8,8],"role":"X","constant":false},{"name":"w2","dtype":"float32","shape":[6,6,1,1],"role":"W","constant":true}],"outputs":[{"name":"mixed","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{},"inside":null},{"name":"block/Add","op":"Add","inputs":[{"name":"mixed","dtype":"float32","shape":[1,6,8,8],"role":"A","constant":false},{"name":"act","dtype":"float32","shape":[1,6,8,8],"role":"B","constant":false}],"outputs":[{"name":"sum","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{},"inside":null}],"optimizers":[],"settings":[],"releases":null,"minimal":{"model":"out/cd0cdcd15ad1/b49babfc/minimal.onnx","inputs":"out/cd0cdcd15ad1/b49babfc/minimal.npz","script":"out/cd0cdcd15ad1/b49babfc/repro.py","nodes":1,"of_nodes":7,"reporters_weights":false},"trials":5,"flaky":false,"fatal":true,"unfinished":false,"same_as_reported":true,"notes":[]}','866555778de8af4de2736b759c1fa1349a1103fc7313ab06e2b022b0e5484b57','**Reproduced on TVM 0.26.0:** `PRelu` (`stem/PRelu`) fails at import with `X: float32[1,6,8,8]`, `slope: float32[6,1,1]`.
That is the newest release.
To work around it, give the inputs of the PRelu the same rank: the rewritten model runs there and gives the right outputs on 5 sets of inputs (largest difference 1e-7).

| Backend | Result |
| --- | --- |
| TVM 0.26.0 | **fails** |
| onnxruntime-web | not run: no browser worker |
| onnxruntime CUDA | not run: no GPU worker |
| onnxruntime Core ML | not run: no macOS worker |

<details><summary>Minimal repro (1 of 7 nodes)</summary>

It exits with an error on TVM 0.26.0.

```python
# Fails on TVM 0.26.0. It exits with 0 once that is fixed.
import numpy as np
import tvm
from onnx import TensorProto, helper, numpy_helper
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx


def to_numpy(value):
    if hasattr(value, "numpy"):
        return value.numpy()
    if isinstance(value, (int, float)) or "Shape" in type(value).__name__:
        return np.array(value, dtype=None if np.size(value) else "int64")
    return [to_numpy(item) for item in value]


def run(model, feeds):
    module = from_onnx(model)
    target = tvm.target.Target(''llvm'')
    program = tvm.compile(module, target=target)
    device = tvm.cpu()
    main = relax.VirtualMachine(program, device)[''main'']
    arguments = [tvm.runtime.tensor(value, device) for value in feeds.values()]
    result = to_numpy(main(*arguments))
    return [result] if len(model.graph.output) == 1 else result


def values(shape, dtype, low=-50, span=101, step=0.04):
    """Varied numbers that are the same on every machine."""
    steps = np.arange(int(np.prod(shape))) * 37 % span + low
    return (steps * step).reshape(shape).astype(dtype)


graph = helper.make_graph(
    [helper.make_node(''PRelu'', [''stem'', ''slope''], [''act''], name=''stem/PRelu'')],
    ''stem'',
    [helper.make_tensor_value_info(''stem'', TensorProto.FLOAT, [1, 4, 4, 4])],
    [helper.make_tensor_value_info(''act'', TensorProto.FLOAT, [1, 4, 4, 4])],
    initializer=[
        numpy_helper.from_array(
            np.array([0.42218167, -0.4362073, -0.06255656, -0.18961577], ''float32'').reshape([4, 1, 1]),
            ''slope'',
        ),
    ],
)
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid('''', 17)])
feeds = {''stem'': values([1, 4, 4, 4], ''float32'')}
outputs = run(model, feeds)
print(outputs)
```

Files: [`repro.py`](http://testserver/runs/0f0edc86c9f2b52e159a8e83243b2075/repro.py), [`minimal.onnx`](http://testserver/runs/0f0edc86c9f2b52e159a8e83243b2075/minimal.onnx) and [`minimal.npz`](http://testserver/runs/0f0edc86c9f2b52e159a8e83243b2075/minimal.npz).

</details>

<details><summary>Rewrite script</summary>

```diff
- act = PRelu(stem, float32[6,1,1])
+ act = PRelu(stem, float32[1,6,1,1])
```

Checked on the failing inputs, random values in the same range, random values of both signs, values up to ±1000 and NaN and infinities, within 0.001 of each value plus 0.0001 of the output''s typical size.

Save it as [`rewrite.py`](http://testserver/runs/0f0edc86c9f2b52e159a8e83243b2075/rewrite.py) and run `python rewrite.py model.onnx rewritten.onnx`.

```python
"""Rewrite an ONNX model. Needs only onnx and numpy.

    python rewrite.py IN.onnx OUT.onnx
"""

from __future__ import annotations

import functools
import math
import numpy as np
import onnx
import sys
from collections.abc import Callable
from collections.abc import Iterable
from collections.abc import Iterator
from collections.abc import Sequence
from google.protobuf.message import DecodeError
from onnx import helper
from onnx import numpy_helper
from pathlib import Path
from typing import Any


def rewrite(model: onnx.ModelProto) -> None:
    at_places(explicit_broadcast)(model, [''act''], to=''rank'')


def explicit_broadcast(at: Place, to: str) -> list[str]:
    """Give the inputs of the node the same `to`."""
    dimensions = max(rank(at, x) for x in at.node.input)
    inputs = [unsqueeze(at, x, range(dimensions - rank(at, x))) for x in at.node.input]
    if to == "shape":
        dims = []
        for axis in range(dimensions):
            longer = [x for x in inputs if at.shape(x)[axis] != 1] or inputs
            known = [x for x in longer if at.shape(x)[axis] is not None]
            require(known or len(longer) == 1)  # of two dynamic sizes, either may be the 1
            dims.append(size(at, (known or longer)[0], axis))
        whole = [None if isinstance(dim, str) else dim for dim in dims]
        inputs = [x if at.shape(x) == whole else at.Expand(x, shape_tensor(at, dims)) for x in inputs]
    require(inputs != at.node.input)
    return again(at, *inputs)


def unsqueeze(at: Place, x: str, axes: Iterable[int]) -> str:
    listed = list(axes)
    return str(at.Unsqueeze(x, axes=listed)) if listed else x


def shape_tensor(at: Place, dims: Sequence[Any]) -> str:
    if not any(isinstance(dim, str) for dim in dims):
        return at.constant(dims, np.int64)
    return str(at.Concat(*(at.Unsqueeze(d, axes=[0]) if isinstance(d, str) else [d] for d in dims), axis=0))


def size(at: Place, x: str, axis: int) -> Any:
    known = at.shape(x)[axis]
    return at.Gather(at.Shape(x), axis % rank(at, x)) if known is None else known


def rank(at: Place, x: str) -> int:
    return len(at.shape(x))


def again(at: Place, *given: str, without: Sequence[str] = (), **changes: Any) -> list[str]:
    """The node once more, with other leading inputs or other parameters."""
    inputs: list[Any] = [*given, *at.node.input[len(given) :]]
    schema = onnx.defs.get_schema(at.node.op_type, at.opsets[""])
    for index, formal in enumerate(schema.inputs[: len(inputs)]):
        inputs[index] = "" if formal.name in without else changes.pop(formal.name, inputs[index])
    parameters = at.attributes(*without) | changes
    results = at.op(at.node.op_type, *inputs, results=len(at.node.output), fold=False, **parameters)
    return [results] if isinstance(results, str) else list(results)


# The rest is the same for every rewrite: it edits the graph, and reads and writes the files.


# Shape inference reads only small constants, such as shapes and axes.
SMALL = 1024


# Folding may not grow a model by more elements than this at one node.
FOLDED = 1 << 22


RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


class NotApplicable(Exception):
    """The rule does not fit this model."""


def require(condition: object) -> None:
    if not condition:
        raise NotApplicable("this model is not like the one that the rewrite was made for")


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and the bodies of its If, Loop and Scan nodes."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def inferred(model: onnx.ModelProto) -> onnx.GraphProto:
    """The graph with its shapes inferred, and its weights as inputs so that any size will do."""
    graph = model.graph
    small = [t for t in graph.initializer if math.prod(t.dims) <= SMALL]
    inputs = {v.name: v for v in graph.input}
    inputs |= {t.name: helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer}
    light = helper.make_graph(graph.node, "light", list(inputs.values()), graph.output, small)
    light.value_info.extend(graph.value_info)
    whole = helper.make_model(light, opset_imports=model.opset_import, functions=model.functions)
    return onnx.shape_inference.infer_shapes(whole, data_prop=True).graph


def store_shapes(model: onnx.ModelProto) -> None:
    found = inferred(model).value_info
    del model.graph.value_info[:]
    model.graph.value_info.extend(found)


def prune(model: onnx.ModelProto) -> None:
    """Drop the nodes and constants that nothing reads."""
    every, used = list(graphs(model.graph)), set[str]()
    makers = [node for graph in every for node in graph.node]
    needs = {name: [*node.input, *node.output] for node in makers for name in node.output}
    pending = [v.name for graph in every for v in graph.output]
    while pending:
        if (name := pending.pop()) and name not in used:
            used.add(name)
            pending += needs.get(name, [])
    for graph in every:
        for index in reversed([i for i, node in enumerate(graph.node) if used.isdisjoint(node.output)]):
            del graph.node[index]
    used |= {v.name for v in model.graph.input} - {t.name for t in model.graph.initializer}
    for index in reversed([i for i, t in enumerate(model.graph.initializer) if t.name not in used]):
        del model.graph.initializer[index]
    for values in (model.graph.input, model.graph.value_info):
        for index in reversed([i for i, v in enumerate(values) if v.name not in used]):
            del values[index]


class Place:
    """A node to replace. `at.Add(x, 1)` adds a node, in the form that the model''s opset has for it."""

    node: onnx.NodeProto

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.opsets = {entry.domain.removesuffix("ai.onnx"): entry.version for entry in model.opset_import}
        self.added: list[onnx.NodeProto] = []
        self.types: dict[str, onnx.TypeProto] = {}
        for graph in graphs(inferred(model)):
            self.types |= {v.name: v.type for v in (*graph.input, *graph.output, *graph.value_info)}
        self.constants: dict[str, Any] = {}  # what each constant comes from: a tensor or a node
        for graph in graphs(model.graph):
            for tensor in graph.initializer:
                self.constants[tensor.name] = tensor
                self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            for node in graph.node:
                for name in node.output:
                    self.types.setdefault(name, onnx.TypeProto())
                if self.is_constant(node):
                    self.constants |= dict.fromkeys(filter(None, node.output), node)

    def __getattr__(self, op: str) -> Callable[..., Any]:
        return functools.partial(self.op, op)

    def attributes(self, *without: str) -> dict[str, Any]:
        return {a.name: a for a in self.node.attribute if a.name not in without}

    def dtype(self, name: str) -> Any:
        require(self.types[name].tensor_type.elem_type)
        return helper.tensor_dtype_to_np_dtype(self.types[name].tensor_type.elem_type)

    def shape(self, name: str) -> list[Any]:
        """A number for each static dimension, and None for the others."""
        tensor = self.types[name].tensor_type
        require(tensor.HasField("shape"))
        return [
            d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in tensor.shape.dim
        ]

    def is_static(self, name: str) -> bool:
        return self.types[name].tensor_type.HasField("shape") and None not in self.shape(name)

    def is_constant(self, node: onnx.NodeProto) -> bool:
        if node.op_type in ("Shape", "Size"):
            return self.is_static(node.input[0])
        plain = not node.op_type.startswith(RANDOM) and not any(a.HasField("g") for a in node.attribute)
        return plain and all(name in self.constants for name in node.input if name)

    def value(self, name: str) -> Any:
        require(name in self.constants)
        source = self.constants[name]
        if isinstance(source, onnx.TensorProto):
            return numpy_helper.to_array(source)
        if source.op_type in ("Shape", "Size"):
            feeds = {source.input[0]: np.broadcast_to(0, self.shape(source.input[0]))}
        else:
            feeds = {given: self.value(given) for given in source.input if given}
        from onnx.reference import ReferenceEvaluator  # slow to import, and often not needed

        alone = helper.make_graph([source], "constant", [], [helper.make_empty_tensor_value_info(name)])
        return ReferenceEvaluator(alone, opsets=self.opsets).run([name], feeds)[0]

    def fresh(self, kind: str) -> str:
        stem = f"{next(filter(None, self.node.output))}/{kind}"
        name, count = stem, 1
        while name in self.types:
            name, count = f"{stem}_{count}", count + 1
        self.types[name] = onnx.TypeProto()
        return name

    def constant(self, value: Any, dtype: Any = None) -> str:
        tensor = numpy_helper.from_array(np.asarray(value, dtype), self.fresh("constant"))
        self.model.graph.initializer.append(tensor)
        self.model.ir_version = max(self.model.ir_version, 4)  # before 4, a constant had to be an input too
        self.constants[tensor.name] = tensor
        self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        return tensor.name

    def op(self, op: str, *given: Any, results: int = 1, fold: bool = True, **named: Any) -> Any:
        """Add a node, or its value if that is constant. Numbers take the type of the tensors beside them."""
        require(onnx.defs.has(op, self.opsets[""]))
        schema = onnx.defs.get_schema(op, self.opsets[""])
        inputs = [*given, *(named.pop(formal.name, "") for formal in schema.inputs[len(given) :])]
        kinds = [schema.inputs[min(i, len(schema.inputs) - 1)].type_str for i in range(len(inputs))]
        tensors = {kind: x for kind, x in zip(kinds, inputs, strict=True) if isinstance(x, str) and x}
        for i, x in enumerate(inputs):
            if not isinstance(x, str):
                inputs[i] = self.constant(x, self.dtype(tensors[kinds[i]]) if kinds[i] in tensors else None)
        while inputs and not inputs[-1]:
            inputs.pop()
        node = helper.make_node(op, inputs, [self.fresh(op) for _ in range(results)])
        node.name = node.output[0]
        for name, x in named.items():
            node.attribute.append(x if isinstance(x, onnx.AttributeProto) else helper.make_attribute(name, x))
        known = [x for x in inputs if x in self.constants and self.elements(x) <= SMALL]
        data = {x: numpy_helper.from_array(np.asarray(self.value(x))) for x in known}
        types = {x: self.types[x] for x in (*inputs, "") if x in self.types}
        self.types |= onnx.shape_inference.infer_node_outputs(schema, node, types, data)
        outputs = list(node.output)
        largest = FOLDED + sum(self.elements(x) for x in inputs if x in self.constants)
        if fold and self.is_constant(node) and all(self.elements(x) <= largest for x in outputs):
            self.constants |= dict.fromkeys(outputs, node)
            outputs = [self.constant(self.value(x), self.dtype(x)) for x in outputs]
        else:
            self.added.append(node)
        return outputs[0] if results == 1 else outputs

    def elements(self, name: str) -> int:
        return math.prod(self.shape(name)) if self.is_static(name) else 0

    def replace(self, graph: onnx.GraphProto, results: list[str]) -> None:
        """Put the added nodes in the node''s place. They take over the names of its outputs."""
        index = next(i for i, node in enumerate(graph.node) if node.output == self.node.output)
        aliases: dict[str, str] = {}
        for old, new in zip(self.node.output, results, strict=False):
            if old and new not in aliases and any(new in node.output for node in self.added):
                aliases[new] = old
            elif any(v.name == old for v in graph.output):
                self.added.append(helper.make_node("Identity", [new], [old], self.fresh("Identity")))
            elif old:
                aliases[old] = aliases.get(new, new)
        del graph.node[index]
        for offset, node in enumerate(self.added):
            graph.node.insert(index + offset, node)
        for node in (node for inner in graphs(graph) for node in inner.node):
            for names in (node.input, node.output):
                if not aliases.keys().isdisjoint(names):
                    names[:] = [aliases.get(name, name) for name in names]


def at_places(rule: Callable[..., Any]) -> Callable[..., None]:
    """Turn a function of one place into one of a model and its places, each named by an output."""

    @functools.wraps(rule)
    def change(model: onnx.ModelProto, places: list[str], **arguments: Any) -> None:
        at = Place(model)
        found = [(g, n) for g in graphs(model.graph) for n in g.node if set(n.output).intersection(places)]
        require(len(found) >= len(places))
        for graph, node in found:
            at.node, at.added = node, []
            results = rule(at, **arguments)
            at.replace(graph, [results] if isinstance(results, str) else results)
        prune(model)
        if model.graph.value_info:  # some backends rely on stored shapes, so new tensors get theirs
            store_shapes(model)

    return change


def convert(rewrite: Callable[[onnx.ModelProto], None], source: str, target: str) -> None:
    """Rewrite a file. Weights that were kept beside the model are kept beside the new one."""
    try:
        model = onnx.load(source, "protobuf", load_external_data=False)
    except DecodeError:
        raise NotApplicable(f"{source} is not an ONNX model") from None
    external = any(t.external_data for graph in graphs(model.graph) for t in graph.initializer)
    onnx.load_external_data_for_model(model, str(Path(source).parent))
    rewrite(model)
    weights = Path(f"{target}.data")
    if external:
        weights.unlink(missing_ok=True)  # onnx would append to it
        for tensor in (t for graph in graphs(model.graph) for t in graph.initializer):
            if tensor.HasField("raw_data") and math.prod(tensor.dims) > SMALL:
                onnx.external_data_helper.set_external_data(tensor, weights.name)
    onnx.save(model, target, "protobuf")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python rewrite.py IN.onnx OUT.onnx")
    try:
        convert(rewrite, sys.argv[1], sys.argv[2])
    except (NotApplicable, OSError) as error:
        sys.exit(f"rewrite.py: {error}")
```

</details>

<details><summary>Where it is in the graph</summary>

```mermaid
flowchart TD
  n0["PRelu<br>stem/PRelu"]:::culprit
  n1["Conv<br>stem/Conv"]
  n2["Conv<br>block/Conv"]
  n3["Add<br>block/Add"]
  n1 -->|"float32[1,6,8,8]"| n0
  i0_1(["slope"]) -->|"float32[6,1,1]"| n0
  n0 -->|"float32[1,6,8,8]"| n2
  n2 -->|"float32[1,6,8,8]"| n3
  n0 -->|"float32[1,6,8,8]"| n3
  classDef culprit fill:#ffd7d5,stroke:#cf222e,stroke-width:2px,color:#1f2328
```

`PRelu` (`stem/PRelu`)
- inputs: `X: float32[1,6,8,8]`, `slope: float32[6,1,1]` (constant)
- outputs: `act: float32[1,6,8,8]`

</details>

<details><summary>Error and environment</summary>

```text
Unsupported PRelu slope shape: R.shape([6, 1, 1])
```

- TVM 0.26.0: ran on x86_64; generated inputs.

</details>

<sub>[Logs and files](http://testserver/runs/0f0edc86c9f2b52e159a8e83243b2075) · `/whichop rerun` runs it again, `/whichop help` lists the commands</sub>',1,NULL,0,0);
INSERT INTO "jobs" VALUES('d382ac6a0b86bccb033952584063f45b',2,1,'e090bae3-2c8d-440f-9031-157440adc95d','498d31f5be44e5eb25978dc725bcf34f','d382ac6a0b86bccb033952584063f45b',1.79820827948705768591e+09,1993793778,0,0,'[]',0,'{"title":"Wrong values","topic":"bug","date":"2026-12-25","links":[],"hub_models":[],"scripts":[{"source":"import numpy as np\nimport onnx.parser\nimport tvm\nfrom tvm import relax\nfrom tvm.relax.frontend.onnx import from_onnx\n\nmodel = onnx.parser.parse_model(\"\"\"\n<ir_version: 8, opset_import: [\"\" : 17]>\ng (float[2, 2] x) => (float[2, 2] y) { [flip] n = Neg(x) [direction] y = Abs(n) }\n\"\"\")\nmachine = relax.VirtualMachine(tvm.compile(from_onnx(model), target=\"llvm\"), tvm.cpu())\nprint(machine[\"main\"](tvm.runtime.tensor(np.array([[1, 3], [-2, 0]], \"float32\"))))\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"packages":[],"versions":{"apache-tvm":"0.26.0"},"targets":[{"backend":"tvm","version":"0.26.0","options":{}}],"claim":{"error":null,"complaint":"mismatch","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"private":false,"unusable":null}','{"files":[],"scripts":[{"source":"import numpy as np\nimport onnx.parser\nimport tvm\nfrom tvm import relax\nfrom tvm.relax.frontend.onnx import from_onnx\n\nmodel = onnx.parser.parse_model(\"\"\"\n<ir_version: 8, opset_import: [\"\" : 17]>\ng (float[2, 2] x) => (float[2, 2] y) { [flip] n = Neg(x) [direction] y = Abs(n) }\n\"\"\")\nmachine = relax.VirtualMachine(tvm.compile(from_onnx(model), target=\"llvm\"), tvm.cpu())\nprint(machine[\"main\"](tvm.runtime.tensor(np.array([[1, 3], [-2, 0]], \"float32\"))))\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"hub_models":{},"packages":[],"versions":{"apache-tvm":"0.26.0"},"date":"2026-12-25","targets":[{"backend":"tvm","version":"0.26.0","options":{}}],"claim":{"error":null,"complaint":"mismatch","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null}}','[]','["onnxruntime","onnxruntime-objc","onnxruntime-node","onnxruntime-react-native","tvm"]','{"prepared/eigjhian/tmpbm3z0tno/4-0-inputs.values":{"digest":"3df25ca4d6c9aedfba104053686717f906284481a78e75addf8c715cd59fbf22","size":192},"prepared/eigjhian/tmpbm3z0tno/a8e1702dd0249873.onnx":{"digest":"a8e1702dd02498733df9493bbdb18151e6192dae63f7d60cb38b3d7e5e3fb305","size":102}}',NULL,1.79820829311919045453e+09,'not-reproduced',NULL,NULL,'**Could not reproduce on TVM 0.26.0:** `model.onnx` runs, and its outputs are right.
That is the newest release.
If it still fails for you, please add the release, options and machine that you use.

| Backend | Result |
| --- | --- |
| TVM 0.26.0 | passes |
| onnxruntime-web | not run: no browser worker |
| onnxruntime CUDA | not run: no GPU worker |
| onnxruntime Core ML | not run: no macOS worker |

<details><summary>Environment</summary>

- TVM 0.26.0: ran on x86_64.

</details>

<sub>[Logs and files](http://testserver/runs/498d31f5be44e5eb25978dc725bcf34f) · `/whichop rerun` runs it again, `/whichop help` lists the commands</sub>',1,NULL,0,0);
INSERT INTO "jobs" VALUES('9489fd2bc13deb30f76fcbe2ab627d93',3,1,'ea03c046-19cd-4b75-b309-5691d10ac37a','f7b0480dd698137f19b0d01b95d54331','9489fd2bc13deb30f76fcbe2ab627d93',1.79820829405814313888e+09,1993793778,0,0,'[]',0,'{"title":"The model does not load","topic":"bug","date":"2026-12-25","links":[],"hub_models":[],"scripts":[{"source":"import onnx.parser\nimport onnxruntime as ort\n\nmodel = onnx.parser.parse_model(\"\"\"\n<ir_version: 8, opset_import: [\"\" : 17]>\ng (float[2] x, int64[2] k) => (float[2] y) { [first] r = Relu(x) [mixed] y = Add(r, k) }\n\"\"\")\nort.InferenceSession(model.SerializeToString())\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"packages":[],"versions":{"onnxruntime":"1.32.0"},"targets":[{"backend":"onnxruntime","version":"1.32.0","options":{}}],"claim":{"error":"onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : Type Error: Type parameter (T) of Optype (Add) bound to different types (tensor(float) and tensor(int64) in node (mixed).","complaint":"error","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"private":false,"unusable":null}','{"files":[],"scripts":[{"source":"import onnx.parser\nimport onnxruntime as ort\n\nmodel = onnx.parser.parse_model(\"\"\"\n<ir_version: 8, opset_import: [\"\" : 17]>\ng (float[2] x, int64[2] k) => (float[2] y) { [first] r = Relu(x) [mixed] y = Add(r, k) }\n\"\"\")\nort.InferenceSession(model.SerializeToString())\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"hub_models":{},"packages":[],"versions":{"onnxruntime":"1.32.0"},"date":"2026-12-25","targets":[{"backend":"onnxruntime","version":"1.32.0","options":{}}],"claim":{"error":"onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : Type Error: Type parameter (T) of Optype (Add) bound to different types (tensor(float) and tensor(int64) in node (mixed).","complaint":"error","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null}}','[]','["onnxruntime","onnxruntime-objc","onnxruntime-node","onnxruntime-react-native","tvm"]','{"prepared/sh4rx104/tmp7i_iflst/c46ca7084a8b6aef.onnx":{"digest":"c46ca7084a8b6aef1718af22f6642f680ca4635a49897ec0ad48c5e505ee5240","size":112}}',NULL,1798208303.13778,'invalid-model','{"backend":"onnxruntime","version":"1.32.0","evidence":"executed","kind":"invalid-model","message":"B has inconsistent type tensor(int64)","stage":"load","signature":"invalid-model","culprit":[{"name":"mixed","op":"Add","inputs":[{"name":"r","dtype":"float32","shape":[2],"role":"A","constant":false},{"name":"k","dtype":"int64","shape":[2],"role":"B","constant":false}],"outputs":[{"name":"y","dtype":"float32","shape":[2],"role":null,"constant":false}],"attributes":{},"inside":null}],"whole_graph":null,"neighbours":[{"name":"first","op":"Relu","inputs":[{"name":"x","dtype":"float32","shape":[2],"role":"X","constant":false}],"outputs":[{"name":"r","dtype":"float32","shape":[2],"role":null,"constant":false}],"attributes":{},"inside":null}],"optimizers":[],"settings":[],"releases":null,"minimal":null,"trials":1,"flaky":false,"fatal":true,"unfinished":false,"same_as_reported":null,"notes":[]}','2d964131b814a157779cffbc2426254a1710856f6f236cf453a8de28e22dd18b','**The model or its input is invalid, so this is not a bug in onnxruntime 1.32.0:** `Add` (`mixed`) is not valid with `A: float32[2]`, `B: int64[2]`.
`B has inconsistent type tensor(int64)`
Correct it in the model, or in the code that exports or feeds it.

| Backend | Result |
| --- | --- |
| onnxruntime 1.32.0 | **fails** |
| onnxruntime-web | not run: no browser worker |
| onnxruntime CUDA | not run: no GPU worker |
| onnxruntime Core ML | not run: no macOS worker |

<details><summary>Where it is in the graph</summary>

```mermaid
flowchart TD
  n0["Add<br>mixed"]:::culprit
  n1["Relu<br>first"]
  n1 -->|"float32[2]"| n0
  i0_1(["B"]) -->|"int64[2]"| n0
  classDef culprit fill:#ffd7d5,stroke:#cf222e,stroke-width:2px,color:#1f2328
```

`Add` (`mixed`)
- inputs: `A: float32[2]`, `B: int64[2]`
- outputs: `y: float32[2]`

</details>

<details><summary>Error and environment</summary>

```text
B has inconsistent type tensor(int64)
```

- onnxruntime 1.32.0: ran on x86_64; generated inputs.

</details>

<sub>[Logs and files](http://testserver/runs/f7b0480dd698137f19b0d01b95d54331) · `/whichop rerun` runs it again, `/whichop help` lists the commands</sub>',1,NULL,0,0);
INSERT INTO "jobs" VALUES('84ebe3db87e768653401461f25af20b4',4,1,'e6c5d0e7-5d90-4193-9d1b-27f22cc0fe60','b8c9bd1c961f9f6158a0ded01f4d6af2','84ebe3db87e768653401461f25af20b4',1.7982083033240420818e+09,1993793778,0,0,'[]',0,'{"title":"Reshape fails","topic":"bug","date":"2026-12-25","links":[],"hub_models":[],"scripts":[],"model_texts":[],"pasted_inputs":null,"named_files":[],"packages":[],"versions":{"onnxruntime":"1.32.0"},"targets":[{"backend":"onnxruntime","version":"1.32.0","options":{}}],"claim":{"error":"onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Reshape node. Name:''flatten'' Status Message: The input tensor cannot be reshaped to the requested shape.","complaint":"error","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"private":false,"unusable":null}','{"files":[],"scripts":[],"model_texts":[],"pasted_inputs":null,"named_files":[],"hub_models":{},"packages":[],"versions":{"onnxruntime":"1.32.0"},"date":"2026-12-25","targets":[{"backend":"onnxruntime","version":"1.32.0","options":{}}],"claim":{"error":"onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Reshape node. Name:''flatten'' Status Message: The input tensor cannot be reshaped to the requested shape.","complaint":"error","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null}}','[]','["onnxruntime","onnxruntime-objc","onnxruntime-node","onnxruntime-react-native","tvm"]','{}',NULL,1.79820830360971641538e+09,'needs-info',NULL,NULL,'**Nothing to run on onnxruntime 1.32.0 yet:** the report has no model, and no script that builds one.
Please add the model in a `.zip`, a direct link to it, or a Python script that builds it.

<sub>[Logs and files](http://testserver/runs/b8c9bd1c961f9f6158a0ded01f4d6af2) · `/whichop rerun` runs it again, `/whichop help` lists the commands</sub>',1,NULL,0,0);
CREATE TABLE orders (
	id INTEGER NOT NULL, 
	token TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	model TEXT NOT NULL, 
	week TEXT, 
	pool TEXT NOT NULL, 
	message TEXT NOT NULL, 
	reply TEXT, 
	open BOOLEAN NOT NULL, 
	unserved TEXT, 
	placed_at DOUBLE NOT NULL, 
	sent_at DOUBLE, 
	served_at DOUBLE, 
	CONSTRAINT pk_orders PRIMARY KEY (id), 
	CONSTRAINT fk_orders_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE, 
	CONSTRAINT uq_orders_token UNIQUE (token)
);
INSERT INTO "orders" VALUES(1,'50d8f8e85ed1f7e5eb0f5b44e607db18','8f8b47005be824e740a9ad501b9a2a86','prepare','original',NULL,'cpu','{"version":1,"token":"50d8f8e85ed1f7e5eb0f5b44e607db18","scope":"8f8b47005be824e740a9ad501b9a2a86","files":{},"materials":{"files":[],"scripts":[{"source":"import numpy as np\nimport onnx\nimport tvm\nfrom onnx import helper, numpy_helper\nfrom tvm.relax.frontend.onnx import from_onnx\n\nrandom = np.random.default_rng(7)\n\n\ndef weight(name, *shape):\n    return numpy_helper.from_array(random.normal(0, 0.3, shape).astype(\"float32\"), name)\n\n\nnodes = [\n    helper.make_node(\"Conv\", [\"image\", \"w1\"], [\"stem\"], \"stem/Conv\", pads=[1, 1, 1, 1]),\n    helper.make_node(\"PRelu\", [\"stem\", \"slope\"], [\"act\"], \"stem/PRelu\"),\n    helper.make_node(\"Conv\", [\"act\", \"w2\"], [\"mixed\"], \"block/Conv\"),\n    helper.make_node(\"Add\", [\"mixed\", \"act\"], [\"sum\"], \"block/Add\"),\n    helper.make_node(\"GlobalAveragePool\", [\"sum\"], [\"pooled\"], \"head/Pool\"),\n    helper.make_node(\"Flatten\", [\"pooled\"], [\"flat\"], \"head/Flatten\"),\n    helper.make_node(\"MatMul\", [\"flat\", \"w3\"], [\"scores\"], \"head/MatMul\"),\n]\ngraph = helper.make_graph(\n    nodes,\n    \"stem\",\n    [helper.make_tensor_value_info(\"image\", onnx.TensorProto.FLOAT, [1, 3, 8, 8])],\n    [helper.make_tensor_value_info(\"scores\", onnx.TensorProto.FLOAT, [1, 4])],\n    [weight(\"w1\", 6, 3, 3, 3), weight(\"slope\", 6, 1, 1), weight(\"w2\", 6, 6, 1, 1), weight(\"w3\", 6, 4)],\n)\nmodel = helper.make_model(graph, opset_imports=[helper.make_opsetid(\"\", 17)], ir_version=8)\n\ntvm.compile(from_onnx(model), target=\"llvm\")\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"hub_models":{},"packages":[],"versions":{"apache-tvm":"0.26.0","python":"3.11"},"date":"2026-12-25","targets":[{"backend":"tvm","version":"0.26.0","options":{}}],"claim":{"error":"ValueError: Unsupported PRelu slope shape: R.shape([6, 1, 1])","complaint":"error","platform":"linux","processor":null,"device":null,"compared_with":null,"worked_on":null}},"assignment":null}','{"version":1,"token":"50d8f8e85ed1f7e5eb0f5b44e607db18","worker":"runner-1","pool":"cpu","seconds":11.691,"tools":{"whichop":"0.1.0"},"files":{"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx":{"digest":"dc2657ed1f63af5802599bd41c5e37981dec05ab6ad12f93e70f883c1fce995e","size":1351}},"prepared":{"subjects":[{"kind":"onnx","path":"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx","name":"model.onnx","inputs":null,"expected":null,"options":{},"quantized":false,"notes":[]}],"backends":["tvm"],"missing":null,"not_run":null},"investigation":null,"fault":null}',0,NULL,1.79820824210467743869e+09,1.79820824230665016175e+09,1.79820825348134636875e+09);
INSERT INTO "orders" VALUES(2,'16fa354ca7c101d8b0a457ac531e490e','8f8b47005be824e740a9ad501b9a2a86','investigate','original',NULL,'cpu','{"version":1,"token":"16fa354ca7c101d8b0a457ac531e490e","scope":"8f8b47005be824e740a9ad501b9a2a86","files":{"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx":{"digest":"dc2657ed1f63af5802599bd41c5e37981dec05ab6ad12f93e70f883c1fce995e","size":1351}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx","name":"model.onnx","inputs":null,"expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"tvm","version":"0.26.0","options":{}},"pool":"cpu","claim":{"error":"ValueError: Unsupported PRelu slope shape: R.shape([6, 1, 1])","complaint":"error","platform":"linux","processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":true,"newest":true,"bisect":false,"exact":false,"prove":false,"seconds":900}}','{"version":1,"token":"16fa354ca7c101d8b0a457ac531e490e","worker":"runner-1","pool":"cpu","seconds":24.609,"tools":{"whichop":"0.1.0"},"files":{"out/cd0cdcd15ad1/b49babfc/minimal.npz":{"digest":"d92068625402df5b84fab932b7cdeaeb8ab26d432d025e62a38ce477e795d5a6","size":408},"out/cd0cdcd15ad1/b49babfc/minimal.onnx":{"digest":"ddc37bb76e566b49535dd4f4f9d03e1ff0c412fb058915071515b22fda479ee7","size":154},"out/cd0cdcd15ad1/b49babfc/repro.py":{"digest":"5e23fa48cf2eab097d2c22d83fe3649e0eeb7ad4efffb9bff6552328989a5414","size":1786},"out/cd0cdcd15ad1/rewrite.py":{"digest":"4bddffb6decab21aa5bb3378f98312ac572c74f7401a2bbb6b7b6215deac2437","size":14896},"out/cd0cdcd15ad1/rewritten.onnx":{"digest":"3936322000d941059bbdd3dd8fe456a45708240d4f874400cfbcfe62f3ed3c99","size":1370}},"prepared":null,"investigation":{"runs":[{"backend":"tvm","version":"0.26.0","pool":"cpu","outcome":"fails","device":null,"stage":"import","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":true,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":true,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[{"backend":"tvm","version":"0.26.0","evidence":"executed","kind":"error","message":"Unsupported PRelu slope shape: R.shape([6, 1, 1])","stage":"import","signature":"Unsupported PRelu shape","culprit":[{"name":"stem/PRelu","op":"PRelu","inputs":[{"name":"stem","dtype":"float32","shape":[1,6,8,8],"role":"X","constant":false},{"name":"slope","dtype":"float32","shape":[6,1,1],"role":"slope","constant":true}],"outputs":[{"name":"act","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{},"inside":null}],"whole_graph":null,"neighbours":[{"name":"stem/Conv","op":"Conv","inputs":[{"name":"image","dtype":"float32","shape":[1,3,8,8],"role":"X","constant":false},{"name":"w1","dtype":"float32","shape":[6,3,3,3],"role":"W","constant":true}],"outputs":[{"name":"stem","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{"pads":"[1, 1, 1, 1]"},"inside":null},{"name":"block/Conv","op":"Conv","inputs":[{"name":"act","dtype":"float32","shape":[1,6,8,8],"role":"X","constant":false},{"name":"w2","dtype":"float32","shape":[6,6,1,1],"role":"W","constant":true}],"outputs":[{"name":"mixed","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{},"inside":null},{"name":"block/Add","op":"Add","inputs":[{"name":"mixed","dtype":"float32","shape":[1,6,8,8],"role":"A","constant":false},{"name":"act","dtype":"float32","shape":[1,6,8,8],"role":"B","constant":false}],"outputs":[{"name":"sum","dtype":"float32","shape":[1,6,8,8],"role":null,"constant":false}],"attributes":{},"inside":null}],"optimizers":[],"settings":[],"releases":null,"minimal":{"model":"out/cd0cdcd15ad1/b49babfc/minimal.onnx","inputs":"out/cd0cdcd15ad1/b49babfc/minimal.npz","script":"out/cd0cdcd15ad1/b49babfc/repro.py","nodes":1,"of_nodes":7,"reporters_weights":false},"trials":5,"flaky":false,"fatal":true,"unfinished":false,"same_as_reported":true,"notes":[]}],"rewrite":{"backend":"tvm","version":"0.26.0","rules":["explicit_broadcast"],"costs":[],"model":"out/cd0cdcd15ad1/rewritten.onnx","script":"out/cd0cdcd15ad1/rewrite.py","verified_on":"backend","summary":"give the inputs of the PRelu the same rank","before":"act = PRelu(stem, float32[6,1,1])","after":"act = PRelu(stem, float32[1,6,1,1])","inputs":["the failing inputs","random values in the same range","random values of both signs","values up to ±1000","NaN and infinities"],"tolerance":"0.001 of each value plus 0.0001 of the output''s typical size","largest_difference":1.228662313073773e-7},"rewrites_tried":[],"searched":[],"texts":{"out/cd0cdcd15ad1/b49babfc/repro.py":"# Fails on TVM 0.26.0. It exits with 0 once that is fixed.\nimport numpy as np\nimport tvm\nfrom onnx import TensorProto, helper, numpy_helper\nfrom tvm import relax\nfrom tvm.relax.frontend.onnx import from_onnx\n\n\ndef to_numpy(value):\n    if hasattr(value, \"numpy\"):\n        return value.numpy()\n    if isinstance(value, (int, float)) or \"Shape\" in type(value).__name__:\n        return np.array(value, dtype=None if np.size(value) else \"int64\")\n    return [to_numpy(item) for item in value]\n\n\ndef run(model, feeds):\n    module = from_onnx(model)\n    target = tvm.target.Target(''llvm'')\n    program = tvm.compile(module, target=target)\n    device = tvm.cpu()\n    main = relax.VirtualMachine(program, device)[''main'']\n    arguments = [tvm.runtime.tensor(value, device) for value in feeds.values()]\n    result = to_numpy(main(*arguments))\n    return [result] if len(model.graph.output) == 1 else result\n\n\ndef values(shape, dtype, low=-50, span=101, step=0.04):\n    \"\"\"Varied numbers that are the same on every machine.\"\"\"\n    steps = np.arange(int(np.prod(shape))) * 37 % span + low\n    return (steps * step).reshape(shape).astype(dtype)\n\n\ngraph = helper.make_graph(\n    [helper.make_node(''PRelu'', [''stem'', ''slope''], [''act''], name=''stem/PRelu'')],\n    ''stem'',\n    [helper.make_tensor_value_info(''stem'', TensorProto.FLOAT, [1, 4, 4, 4])],\n    [helper.make_tensor_value_info(''act'', TensorProto.FLOAT, [1, 4, 4, 4])],\n    initializer=[\n        numpy_helper.from_array(\n            np.array([0.42218167, -0.4362073, -0.06255656, -0.18961577], ''float32'').reshape([4, 1, 1]),\n            ''slope'',\n        ),\n    ],\n)\nmodel = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid('''', 17)])\nfeeds = {''stem'': values([1, 4, 4, 4], ''float32'')}\noutputs = run(model, feeds)\nprint(outputs)\n","out/cd0cdcd15ad1/rewrite.py":"\"\"\"Rewrite an ONNX model. Needs only onnx and numpy.\n\n    python rewrite.py IN.onnx OUT.onnx\n\"\"\"\n\nfrom __future__ import annotations\n\nimport functools\nimport math\nimport numpy as np\nimport onnx\nimport sys\nfrom collections.abc import Callable\nfrom collections.abc import Iterable\nfrom collections.abc import Iterator\nfrom collections.abc import Sequence\nfrom google.protobuf.message import DecodeError\nfrom onnx import helper\nfrom onnx import numpy_helper\nfrom pathlib import Path\nfrom typing import Any\n\n\ndef rewrite(model: onnx.ModelProto) -> None:\n    at_places(explicit_broadcast)(model, [''act''], to=''rank'')\n\n\ndef explicit_broadcast(at: Place, to: str) -> list[str]:\n    \"\"\"Give the inputs of the node the same `to`.\"\"\"\n    dimensions = max(rank(at, x) for x in at.node.input)\n    inputs = [unsqueeze(at, x, range(dimensions - rank(at, x))) for x in at.node.input]\n    if to == \"shape\":\n        dims = []\n        for axis in range(dimensions):\n            longer = [x for x in inputs if at.shape(x)[axis] != 1] or inputs\n            known = [x for x in longer if at.shape(x)[axis] is not None]\n            require(known or len(longer) == 1)  # of two dynamic sizes, either may be the 1\n            dims.append(size(at, (known or longer)[0], axis))\n        whole = [None if isinstance(dim, str) else dim for dim in dims]\n        inputs = [x if at.shape(x) == whole else at.Expand(x, shape_tensor(at, dims)) for x in inputs]\n    require(inputs != at.node.input)\n    return again(at, *inputs)\n\n\ndef unsqueeze(at: Place, x: str, axes: Iterable[int]) -> str:\n    listed = list(axes)\n    return str(at.Unsqueeze(x, axes=listed)) if listed else x\n\n\ndef shape_tensor(at: Place, dims: Sequence[Any]) -> str:\n    if not any(isinstance(dim, str) for dim in dims):\n        return at.constant(dims, np.int64)\n    return str(at.Concat(*(at.Unsqueeze(d, axes=[0]) if isinstance(d, str) else [d] for d in dims), axis=0))\n\n\ndef size(at: Place, x: str, axis: int) -> Any:\n    known = at.shape(x)[axis]\n    return at.Gather(at.Shape(x), axis % rank(at, x)) if known is None else known\n\n\ndef rank(at: Place, x: str) -> int:\n    return len(at.shape(x))\n\n\ndef again(at: Place, *given: str, without: Sequence[str] = (), **changes: Any) -> list[str]:\n    \"\"\"The node once more, with other leading inputs or other parameters.\"\"\"\n    inputs: list[Any] = [*given, *at.node.input[len(given) :]]\n    schema = onnx.defs.get_schema(at.node.op_type, at.opsets[\"\"])\n    for index, formal in enumerate(schema.inputs[: len(inputs)]):\n        inputs[index] = \"\" if formal.name in without else changes.pop(formal.name, inputs[index])\n    parameters = at.attributes(*without) | changes\n    results = at.op(at.node.op_type, *inputs, results=len(at.node.output), fold=False, **parameters)\n    return [results] if isinstance(results, str) else list(results)\n\n\n# The rest is the same for every rewrite: it edits the graph, and reads and writes the files.\n\n\n# Shape inference reads only small constants, such as shapes and axes.\nSMALL = 1024\n\n\n# Folding may not grow a model by more elements than this at one node.\nFOLDED = 1 << 22\n\n\nRANDOM = (\"Random\", \"Bernoulli\", \"Multinomial\", \"Dropout\")\n\n\nclass NotApplicable(Exception):\n    \"\"\"The rule does not fit this model.\"\"\"\n\n\ndef require(condition: object) -> None:\n    if not condition:\n        raise NotApplicable(\"this model is not like the one that the rewrite was made for\")\n\n\ndef graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:\n    \"\"\"A graph, and the bodies of its If, Loop and Scan nodes.\"\"\"\n    yield graph\n    for node in graph.node:\n        for attribute in node.attribute:\n            if attribute.HasField(\"g\"):\n                yield from graphs(attribute.g)\n\n\ndef inferred(model: onnx.ModelProto) -> onnx.GraphProto:\n    \"\"\"The graph with its shapes inferred, and its weights as inputs so that any size will do.\"\"\"\n    graph = model.graph\n    small = [t for t in graph.initializer if math.prod(t.dims) <= SMALL]\n    inputs = {v.name: v for v in graph.input}\n    inputs |= {t.name: helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer}\n    light = helper.make_graph(graph.node, \"light\", list(inputs.values()), graph.output, small)\n    light.value_info.extend(graph.value_info)\n    whole = helper.make_model(light, opset_imports=model.opset_import, functions=model.functions)\n    return onnx.shape_inference.infer_shapes(whole, data_prop=True).graph\n\n\ndef store_shapes(model: onnx.ModelProto) -> None:\n    found = inferred(model).value_info\n    del model.graph.value_info[:]\n    model.graph.value_info.extend(found)\n\n\ndef prune(model: onnx.ModelProto) -> None:\n    \"\"\"Drop the nodes and constants that nothing reads.\"\"\"\n    every, used = list(graphs(model.graph)), set[str]()\n    makers = [node for graph in every for node in graph.node]\n    needs = {name: [*node.input, *node.output] for node in makers for name in node.output}\n    pending = [v.name for graph in every for v in graph.output]\n    while pending:\n        if (name := pending.pop()) and name not in used:\n            used.add(name)\n            pending += needs.get(name, [])\n    for graph in every:\n        for index in reversed([i for i, node in enumerate(graph.node) if used.isdisjoint(node.output)]):\n            del graph.node[index]\n    used |= {v.name for v in model.graph.input} - {t.name for t in model.graph.initializer}\n    for index in reversed([i for i, t in enumerate(model.graph.initializer) if t.name not in used]):\n        del model.graph.initializer[index]\n    for values in (model.graph.input, model.graph.value_info):\n        for index in reversed([i for i, v in enumerate(values) if v.name not in used]):\n            del values[index]\n\n\nclass Place:\n    \"\"\"A node to replace. `at.Add(x, 1)` adds a node, in the form that the model''s opset has for it.\"\"\"\n\n    node: onnx.NodeProto\n\n    def __init__(self, model: onnx.ModelProto) -> None:\n        self.model = model\n        self.opsets = {entry.domain.removesuffix(\"ai.onnx\"): entry.version for entry in model.opset_import}\n        self.added: list[onnx.NodeProto] = []\n        self.types: dict[str, onnx.TypeProto] = {}\n        for graph in graphs(inferred(model)):\n            self.types |= {v.name: v.type for v in (*graph.input, *graph.output, *graph.value_info)}\n        self.constants: dict[str, Any] = {}  # what each constant comes from: a tensor or a node\n        for graph in graphs(model.graph):\n            for tensor in graph.initializer:\n                self.constants[tensor.name] = tensor\n                self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)\n            for node in graph.node:\n                for name in node.output:\n                    self.types.setdefault(name, onnx.TypeProto())\n                if self.is_constant(node):\n                    self.constants |= dict.fromkeys(filter(None, node.output), node)\n\n    def __getattr__(self, op: str) -> Callable[..., Any]:\n        return functools.partial(self.op, op)\n\n    def attributes(self, *without: str) -> dict[str, Any]:\n        return {a.name: a for a in self.node.attribute if a.name not in without}\n\n    def dtype(self, name: str) -> Any:\n        require(self.types[name].tensor_type.elem_type)\n        return helper.tensor_dtype_to_np_dtype(self.types[name].tensor_type.elem_type)\n\n    def shape(self, name: str) -> list[Any]:\n        \"\"\"A number for each static dimension, and None for the others.\"\"\"\n        tensor = self.types[name].tensor_type\n        require(tensor.HasField(\"shape\"))\n        return [\n            d.dim_value if d.HasField(\"dim_value\") and d.dim_value >= 0 else None for d in tensor.shape.dim\n        ]\n\n    def is_static(self, name: str) -> bool:\n        return self.types[name].tensor_type.HasField(\"shape\") and None not in self.shape(name)\n\n    def is_constant(self, node: onnx.NodeProto) -> bool:\n        if node.op_type in (\"Shape\", \"Size\"):\n            return self.is_static(node.input[0])\n        plain = not node.op_type.startswith(RANDOM) and not any(a.HasField(\"g\") for a in node.attribute)\n        return plain and all(name in self.constants for name in node.input if name)\n\n    def value(self, name: str) -> Any:\n        require(name in self.constants)\n        source = self.constants[name]\n        if isinstance(source, onnx.TensorProto):\n            return numpy_helper.to_array(source)\n        if source.op_type in (\"Shape\", \"Size\"):\n            feeds = {source.input[0]: np.broadcast_to(0, self.shape(source.input[0]))}\n        else:\n            feeds = {given: self.value(given) for given in source.input if given}\n        from onnx.reference import ReferenceEvaluator  # slow to import, and often not needed\n\n        alone = helper.make_graph([source], \"constant\", [], [helper.make_empty_tensor_value_info(name)])\n        return ReferenceEvaluator(alone, opsets=self.opsets).run([name], feeds)[0]\n\n    def fresh(self, kind: str) -> str:\n        stem = f\"{next(filter(None, self.node.output))}/{kind}\"\n        name, count = stem, 1\n        while name in self.types:\n            name, count = f\"{stem}_{count}\", count + 1\n        self.types[name] = onnx.TypeProto()\n        return name\n\n    def constant(self, value: Any, dtype: Any = None) -> str:\n        tensor = numpy_helper.from_array(np.asarray(value, dtype), self.fresh(\"constant\"))\n        self.model.graph.initializer.append(tensor)\n        self.model.ir_version = max(self.model.ir_version, 4)  # before 4, a constant had to be an input too\n        self.constants[tensor.name] = tensor\n        self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)\n        return tensor.name\n\n    def op(self, op: str, *given: Any, results: int = 1, fold: bool = True, **named: Any) -> Any:\n        \"\"\"Add a node, or its value if that is constant. Numbers take the type of the tensors beside them.\"\"\"\n        require(onnx.defs.has(op, self.opsets[\"\"]))\n        schema = onnx.defs.get_schema(op, self.opsets[\"\"])\n        inputs = [*given, *(named.pop(formal.name, \"\") for formal in schema.inputs[len(given) :])]\n        kinds = [schema.inputs[min(i, len(schema.inputs) - 1)].type_str for i in range(len(inputs))]\n        tensors = {kind: x for kind, x in zip(kinds, inputs, strict=True) if isinstance(x, str) and x}\n        for i, x in enumerate(inputs):\n            if not isinstance(x, str):\n                inputs[i] = self.constant(x, self.dtype(tensors[kinds[i]]) if kinds[i] in tensors else None)\n        while inputs and not inputs[-1]:\n            inputs.pop()\n        node = helper.make_node(op, inputs, [self.fresh(op) for _ in range(results)])\n        node.name = node.output[0]\n        for name, x in named.items():\n            node.attribute.append(x if isinstance(x, onnx.AttributeProto) else helper.make_attribute(name, x))\n        known = [x for x in inputs if x in self.constants and self.elements(x) <= SMALL]\n        data = {x: numpy_helper.from_array(np.asarray(self.value(x))) for x in known}\n        types = {x: self.types[x] for x in (*inputs, \"\") if x in self.types}\n        self.types |= onnx.shape_inference.infer_node_outputs(schema, node, types, data)\n        outputs = list(node.output)\n        largest = FOLDED + sum(self.elements(x) for x in inputs if x in self.constants)\n        if fold and self.is_constant(node) and all(self.elements(x) <= largest for x in outputs):\n            self.constants |= dict.fromkeys(outputs, node)\n            outputs = [self.constant(self.value(x), self.dtype(x)) for x in outputs]\n        else:\n            self.added.append(node)\n        return outputs[0] if results == 1 else outputs\n\n    def elements(self, name: str) -> int:\n        return math.prod(self.shape(name)) if self.is_static(name) else 0\n\n    def replace(self, graph: onnx.GraphProto, results: list[str]) -> None:\n        \"\"\"Put the added nodes in the node''s place. They take over the names of its outputs.\"\"\"\n        index = next(i for i, node in enumerate(graph.node) if node.output == self.node.output)\n        aliases: dict[str, str] = {}\n        for old, new in zip(self.node.output, results, strict=False):\n            if old and new not in aliases and any(new in node.output for node in self.added):\n                aliases[new] = old\n            elif any(v.name == old for v in graph.output):\n                self.added.append(helper.make_node(\"Identity\", [new], [old], self.fresh(\"Identity\")))\n            elif old:\n                aliases[old] = aliases.get(new, new)\n        del graph.node[index]\n        for offset, node in enumerate(self.added):\n            graph.node.insert(index + offset, node)\n        for node in (node for inner in graphs(graph) for node in inner.node):\n            for names in (node.input, node.output):\n                if not aliases.keys().isdisjoint(names):\n                    names[:] = [aliases.get(name, name) for name in names]\n\n\ndef at_places(rule: Callable[..., Any]) -> Callable[..., None]:\n    \"\"\"Turn a function of one place into one of a model and its places, each named by an output.\"\"\"\n\n    @functools.wraps(rule)\n    def change(model: onnx.ModelProto, places: list[str], **arguments: Any) -> None:\n        at = Place(model)\n        found = [(g, n) for g in graphs(model.graph) for n in g.node if set(n.output).intersection(places)]\n        require(len(found) >= len(places))\n        for graph, node in found:\n            at.node, at.added = node, []\n            results = rule(at, **arguments)\n            at.replace(graph, [results] if isinstance(results, str) else results)\n        prune(model)\n        if model.graph.value_info:  # some backends rely on stored shapes, so new tensors get theirs\n            store_shapes(model)\n\n    return change\n\n\ndef convert(rewrite: Callable[[onnx.ModelProto], None], source: str, target: str) -> None:\n    \"\"\"Rewrite a file. Weights that were kept beside the model are kept beside the new one.\"\"\"\n    try:\n        model = onnx.load(source, \"protobuf\", load_external_data=False)\n    except DecodeError:\n        raise NotApplicable(f\"{source} is not an ONNX model\") from None\n    external = any(t.external_data for graph in graphs(model.graph) for t in graph.initializer)\n    onnx.load_external_data_for_model(model, str(Path(source).parent))\n    rewrite(model)\n    weights = Path(f\"{target}.data\")\n    if external:\n        weights.unlink(missing_ok=True)  # onnx would append to it\n        for tensor in (t for graph in graphs(model.graph) for t in graph.initializer):\n            if tensor.HasField(\"raw_data\") and math.prod(tensor.dims) > SMALL:\n                onnx.external_data_helper.set_external_data(tensor, weights.name)\n    onnx.save(model, target, \"protobuf\")\n\n\nif __name__ == \"__main__\":\n    if len(sys.argv) != 3:\n        sys.exit(\"usage: python rewrite.py IN.onnx OUT.onnx\")\n    try:\n        convert(rewrite, sys.argv[1], sys.argv[2])\n    except (NotApplicable, OSError) as error:\n        sys.exit(f\"rewrite.py: {error}\")\n"},"log":"It fails; cutting the graph down\nFound the culprit: PRelu\nLooking for a rewrite\nTrying a rewrite: give the inputs of the PRelu the same rank\nError converting operator PRelu, with inputs: [R.nn.conv2d(image, metadata[\"relax.expr.Constant\"][0], strides=[1, 1], padding=[1, 1, 1, 1], dilation=[1, 1], groups=1, data_layout=\"NCHW\", kernel_layout=\"OIHW\", out_layout=\"NCHW\", out_dtype=None)\n# Metadata omitted. Use show_meta=True in script() method to show it., metadata[\"relax.expr.Constant\"][0]\n# Metadata omitted. Use show_meta=True in script() method to show it.]\nTraceback (most recent call last):\n  File \"runners/guest/server.py\", line 54, in _answer\n    value = function(**call[\"arguments\"])\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"runners/guest/trial.py\", line 57, in run\n    return backend.run(Trial(Path(model), feeds, options, stage, events.tell))\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"runners/backends/tvm.py\", line 98, in run\n    exec(\"\\n\".join(source[stage]), scope)\n  File \"<string>\", line 1, in <module>\n  File \"tvm/relax/frontend/onnx/onnx_frontend.py\", line 6314, in from_onnx\n    return g.from_onnx(graph, opset)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tvm/relax/frontend/onnx/onnx_frontend.py\", line 5862, in from_onnx\n    self._construct_nodes(graph)\n  File \"tvm/relax/frontend/onnx/onnx_frontend.py\", line 6059, in _construct_nodes\n    raise err\n  File \"tvm/relax/frontend/onnx/onnx_frontend.py\", line 6056, in _construct_nodes\n    op = self._convert_operator(op_name, inputs, attr, self.opset)\n         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tvm/relax/frontend/onnx/onnx_frontend.py\", line 6153, in _convert_operator\n    sym = op_function(self.bb, inputs, attrs, [self._nodes, self._params])\n          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tvm/relax/frontend/onnx/onnx_frontend.py\", line 1782, in _impl_v1\n    raise ValueError(f\"Unsupported PRelu slope shape: {slope_shape}\")\nValueError: Unsupported PRelu slope shape: R.shape([6, 1, 1])"},"fault":null}',0,NULL,1.79820825430806469913e+09,1.79820825435451149944e+09,1.79820827859413719172e+09);
INSERT INTO "orders" VALUES(3,'bd54a01a7da813bf43044e29812d3f8b','d382ac6a0b86bccb033952584063f45b','prepare','original',NULL,'cpu','{"version":1,"token":"bd54a01a7da813bf43044e29812d3f8b","scope":"d382ac6a0b86bccb033952584063f45b","files":{},"materials":{"files":[],"scripts":[{"source":"import numpy as np\nimport onnx.parser\nimport tvm\nfrom tvm import relax\nfrom tvm.relax.frontend.onnx import from_onnx\n\nmodel = onnx.parser.parse_model(\"\"\"\n<ir_version: 8, opset_import: [\"\" : 17]>\ng (float[2, 2] x) => (float[2, 2] y) { [flip] n = Neg(x) [direction] y = Abs(n) }\n\"\"\")\nmachine = relax.VirtualMachine(tvm.compile(from_onnx(model), target=\"llvm\"), tvm.cpu())\nprint(machine[\"main\"](tvm.runtime.tensor(np.array([[1, 3], [-2, 0]], \"float32\"))))\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"hub_models":{},"packages":[],"versions":{"apache-tvm":"0.26.0"},"date":"2026-12-25","targets":[{"backend":"tvm","version":"0.26.0","options":{}}],"claim":{"error":null,"complaint":"mismatch","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null}},"assignment":null}','{"version":1,"token":"bd54a01a7da813bf43044e29812d3f8b","worker":"runner-1","pool":"cpu","seconds":6.751,"tools":{"whichop":"0.1.0"},"files":{"prepared/eigjhian/tmpbm3z0tno/4-0-inputs.values":{"digest":"3df25ca4d6c9aedfba104053686717f906284481a78e75addf8c715cd59fbf22","size":192},"prepared/eigjhian/tmpbm3z0tno/a8e1702dd0249873.onnx":{"digest":"a8e1702dd02498733df9493bbdb18151e6192dae63f7d60cb38b3d7e5e3fb305","size":102}},"prepared":{"subjects":[{"kind":"onnx","path":"prepared/eigjhian/tmpbm3z0tno/a8e1702dd0249873.onnx","name":"model.onnx","inputs":"prepared/eigjhian/tmpbm3z0tno/4-0-inputs.values","expected":null,"options":{},"quantized":false,"notes":[]}],"backends":["tvm"],"missing":null,"not_run":null},"investigation":null,"fault":null}',0,NULL,1.79820827957398676876e+09,1.79820827966173863408e+09,1.79820828560206413273e+09);
INSERT INTO "orders" VALUES(4,'9b2929ff19af864898ae8de7b5c086b7','d382ac6a0b86bccb033952584063f45b','investigate','original',NULL,'cpu','{"version":1,"token":"9b2929ff19af864898ae8de7b5c086b7","scope":"d382ac6a0b86bccb033952584063f45b","files":{"prepared/eigjhian/tmpbm3z0tno/4-0-inputs.values":{"digest":"3df25ca4d6c9aedfba104053686717f906284481a78e75addf8c715cd59fbf22","size":192},"prepared/eigjhian/tmpbm3z0tno/a8e1702dd0249873.onnx":{"digest":"a8e1702dd02498733df9493bbdb18151e6192dae63f7d60cb38b3d7e5e3fb305","size":102}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"prepared/eigjhian/tmpbm3z0tno/a8e1702dd0249873.onnx","name":"model.onnx","inputs":"prepared/eigjhian/tmpbm3z0tno/4-0-inputs.values","expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"tvm","version":"0.26.0","options":{}},"pool":"cpu","claim":{"error":null,"complaint":"mismatch","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":true,"newest":true,"bisect":false,"exact":false,"prove":false,"seconds":900}}','{"version":1,"token":"9b2929ff19af864898ae8de7b5c086b7","worker":"runner-1","pool":"cpu","seconds":6.068,"tools":{"whichop":"0.1.0"},"files":{},"prepared":null,"investigation":{"runs":[{"backend":"tvm","version":"0.26.0","pool":"cpu","outcome":"passes","device":null,"stage":"run","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":true,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":false,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[],"rewrite":null,"rewrites_tried":[],"searched":[],"texts":{},"log":""},"fault":null}',0,NULL,1.79820828657980442046e+09,1.7982082866543593406e+09,1.79820829263634753229e+09);
INSERT INTO "orders" VALUES(5,'ba13c96cd69f6537d0b564373fca5d82','9489fd2bc13deb30f76fcbe2ab627d93','prepare','original',NULL,'cpu','{"version":1,"token":"ba13c96cd69f6537d0b564373fca5d82","scope":"9489fd2bc13deb30f76fcbe2ab627d93","files":{},"materials":{"files":[],"scripts":[{"source":"import onnx.parser\nimport onnxruntime as ort\n\nmodel = onnx.parser.parse_model(\"\"\"\n<ir_version: 8, opset_import: [\"\" : 17]>\ng (float[2] x, int64[2] k) => (float[2] y) { [first] r = Relu(x) [mixed] y = Add(r, k) }\n\"\"\")\nort.InferenceSession(model.SerializeToString())\n","name":"repro.py","arguments":[]}],"model_texts":[],"pasted_inputs":null,"named_files":[],"hub_models":{},"packages":[],"versions":{"onnxruntime":"1.32.0"},"date":"2026-12-25","targets":[{"backend":"onnxruntime","version":"1.32.0","options":{}}],"claim":{"error":"onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : Type Error: Type parameter (T) of Optype (Add) bound to different types (tensor(float) and tensor(int64) in node (mixed).","complaint":"error","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null}},"assignment":null}','{"version":1,"token":"ba13c96cd69f6537d0b564373fca5d82","worker":"runner-1","pool":"cpu","seconds":3.197,"tools":{"whichop":"0.1.0"},"files":{"prepared/sh4rx104/tmp7i_iflst/c46ca7084a8b6aef.onnx":{"digest":"c46ca7084a8b6aef1718af22f6642f680ca4635a49897ec0ad48c5e505ee5240","size":112}},"prepared":{"subjects":[{"kind":"onnx","path":"prepared/sh4rx104/tmp7i_iflst/c46ca7084a8b6aef.onnx","name":"model.onnx","inputs":null,"expected":null,"options":{},"quantized":false,"notes":[]}],"backends":["onnxruntime"],"missing":null,"not_run":null},"investigation":null,"fault":null}',0,NULL,1.79820829423977708821e+09,1.79820829438182473183e+09,1.79820829664394569395e+09);
INSERT INTO "orders" VALUES(6,'e04b5598a90763e7d76025bef97132f1','9489fd2bc13deb30f76fcbe2ab627d93','investigate','original',NULL,'cpu','{"version":1,"token":"e04b5598a90763e7d76025bef97132f1","scope":"9489fd2bc13deb30f76fcbe2ab627d93","files":{"prepared/sh4rx104/tmp7i_iflst/c46ca7084a8b6aef.onnx":{"digest":"c46ca7084a8b6aef1718af22f6642f680ca4635a49897ec0ad48c5e505ee5240","size":112}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"prepared/sh4rx104/tmp7i_iflst/c46ca7084a8b6aef.onnx","name":"model.onnx","inputs":null,"expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"onnxruntime","version":"1.32.0","options":{}},"pool":"cpu","claim":{"error":"onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : Type Error: Type parameter (T) of Optype (Add) bound to different types (tensor(float) and tensor(int64) in node (mixed).","complaint":"error","platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":true,"newest":true,"bisect":false,"exact":false,"prove":false,"seconds":900}}','{"version":1,"token":"e04b5598a90763e7d76025bef97132f1","worker":"runner-1","pool":"cpu","seconds":5.004,"tools":{"whichop":"0.1.0"},"files":{},"prepared":null,"investigation":{"runs":[{"backend":"onnxruntime","version":"1.32.0","pool":"cpu","outcome":"fails","device":null,"stage":"load","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":true,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":true,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[{"backend":"onnxruntime","version":"1.32.0","evidence":"executed","kind":"invalid-model","message":"B has inconsistent type tensor(int64)","stage":"load","signature":"invalid-model","culprit":[{"name":"mixed","op":"Add","inputs":[{"name":"r","dtype":"float32","shape":[2],"role":"A","constant":false},{"name":"k","dtype":"int64","shape":[2],"role":"B","constant":false}],"outputs":[{"name":"y","dtype":"float32","shape":[2],"role":null,"constant":false}],"attributes":{},"inside":null}],"whole_graph":null,"neighbours":[{"name":"first","op":"Relu","inputs":[{"name":"x","dtype":"float32","shape":[2],"role":"X","constant":false}],"outputs":[{"name":"r","dtype":"float32","shape":[2],"role":null,"constant":false}],"attributes":{},"inside":null}],"optimizers":[],"settings":[],"releases":null,"minimal":null,"trials":1,"flaky":false,"fatal":true,"unfinished":false,"same_as_reported":null,"notes":[]}],"rewrite":null,"rewrites_tried":[],"searched":[],"texts":{},"log":"Found the culprit: Add\nTraceback (most recent call last):\n  File \"runners/guest/server.py\", line 54, in _answer\n    value = function(**call[\"arguments\"])\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"runners/guest/trial.py\", line 57, in run\n    return backend.run(Trial(Path(model), feeds, options, stage, events.tell))\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"runners/backends/onnxruntime.py\", line 107, in run\n    session = onnxruntime.InferenceSession(\n              ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"onnxruntime/capi/onnxruntime_inference_collection.py\", line 694, in __init__\n    self._create_inference_session(providers, provider_options, disabled_optimizers)\n  File \"onnxruntime/capi/onnxruntime_inference_collection.py\", line 753, in _create_inference_session\n    sess = C.InferenceSession(session_options, self._model_path, True, self._read_config_from_model)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\nonnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from prepared/sh4rx104/tmp7i_iflst/whichop-bd29cedb3bd9.onnx failed:Type Error: Type parameter (T) of Optype (Add) bound to different types (tensor(float) and tensor(int64) in node (mixed)."},"fault":null}',0,NULL,1.79820829785549783706e+09,1.79820829790007328989e+09,1798208302.69156);
INSERT INTO "orders" VALUES(7,'43b1079aac5670722d1517e20937f9ac','8f8b47005be824e740a9ad501b9a2a86','digest','minimal','2026-W52','cpu','{"version":1,"token":"43b1079aac5670722d1517e20937f9ac","scope":"8f8b47005be824e740a9ad501b9a2a86","files":{"out/cd0cdcd15ad1/b49babfc/minimal.npz":{"digest":"d92068625402df5b84fab932b7cdeaeb8ab26d432d025e62a38ce477e795d5a6","size":408},"out/cd0cdcd15ad1/b49babfc/minimal.onnx":{"digest":"ddc37bb76e566b49535dd4f4f9d03e1ff0c412fb058915071515b22fda479ee7","size":154},"out/cd0cdcd15ad1/b49babfc/repro.py":{"digest":"5e23fa48cf2eab097d2c22d83fe3649e0eeb7ad4efffb9bff6552328989a5414","size":1786},"out/cd0cdcd15ad1/rewrite.py":{"digest":"4bddffb6decab21aa5bb3378f98312ac572c74f7401a2bbb6b7b6215deac2437","size":14896},"out/cd0cdcd15ad1/rewritten.onnx":{"digest":"3936322000d941059bbdd3dd8fe456a45708240d4f874400cfbcfe62f3ed3c99","size":1370},"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx":{"digest":"dc2657ed1f63af5802599bd41c5e37981dec05ab6ad12f93e70f883c1fce995e","size":1351}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"out/cd0cdcd15ad1/b49babfc/minimal.onnx","name":"model.onnx","inputs":"out/cd0cdcd15ad1/b49babfc/minimal.npz","expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"tvm","version":"0.27.0","options":{}},"pool":"cpu","claim":{"error":null,"complaint":null,"platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":false,"newest":false,"bisect":false,"exact":true,"prove":true,"seconds":900.0}}','{"version":1,"token":"43b1079aac5670722d1517e20937f9ac","worker":"runner-1","pool":"cpu","seconds":6.541,"tools":{"whichop":"0.1.0"},"files":{},"prepared":null,"investigation":{"runs":[{"backend":"tvm","version":"0.27.0","pool":"cpu","outcome":"passes","device":null,"stage":"run","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":false,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":false,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[],"rewrite":null,"rewrites_tried":[],"searched":[],"texts":{},"log":""},"fault":null}',0,NULL,1798208308.55726,1.79820830873061513898e+09,1.79820831469356369968e+09);
INSERT INTO "orders" VALUES(8,'16009e7ce6c9866e39e3351ca46f37c3','d382ac6a0b86bccb033952584063f45b','digest','original','2026-W52','cpu','{"version":1,"token":"16009e7ce6c9866e39e3351ca46f37c3","scope":"d382ac6a0b86bccb033952584063f45b","files":{"prepared/eigjhian/tmpbm3z0tno/4-0-inputs.values":{"digest":"3df25ca4d6c9aedfba104053686717f906284481a78e75addf8c715cd59fbf22","size":192},"prepared/eigjhian/tmpbm3z0tno/a8e1702dd0249873.onnx":{"digest":"a8e1702dd02498733df9493bbdb18151e6192dae63f7d60cb38b3d7e5e3fb305","size":102}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"prepared/eigjhian/tmpbm3z0tno/a8e1702dd0249873.onnx","name":"model.onnx","inputs":"prepared/eigjhian/tmpbm3z0tno/4-0-inputs.values","expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"tvm","version":"0.27.0","options":{}},"pool":"cpu","claim":{"error":null,"complaint":null,"platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":false,"newest":false,"bisect":false,"exact":true,"prove":true,"seconds":900.0}}','{"version":1,"token":"16009e7ce6c9866e39e3351ca46f37c3","worker":"runner-1","pool":"cpu","seconds":4.998,"tools":{"whichop":"0.1.0"},"files":{},"prepared":null,"investigation":{"runs":[{"backend":"tvm","version":"0.27.0","pool":"cpu","outcome":"passes","device":null,"stage":"run","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":false,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":false,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[],"rewrite":null,"rewrites_tried":[],"searched":[],"texts":{},"log":""},"fault":null}',0,NULL,1.79820830855726337431e+09,1.79820831528894019128e+09,1.7982083197222287655e+09);
INSERT INTO "orders" VALUES(9,'6f0e257857057c01c9534a4037d826b7','8f8b47005be824e740a9ad501b9a2a86','digest','original','2026-W52','cpu','{"version":1,"token":"6f0e257857057c01c9534a4037d826b7","scope":"8f8b47005be824e740a9ad501b9a2a86","files":{"out/cd0cdcd15ad1/b49babfc/minimal.npz":{"digest":"d92068625402df5b84fab932b7cdeaeb8ab26d432d025e62a38ce477e795d5a6","size":408},"out/cd0cdcd15ad1/b49babfc/minimal.onnx":{"digest":"ddc37bb76e566b49535dd4f4f9d03e1ff0c412fb058915071515b22fda479ee7","size":154},"out/cd0cdcd15ad1/b49babfc/repro.py":{"digest":"5e23fa48cf2eab097d2c22d83fe3649e0eeb7ad4efffb9bff6552328989a5414","size":1786},"out/cd0cdcd15ad1/rewrite.py":{"digest":"4bddffb6decab21aa5bb3378f98312ac572c74f7401a2bbb6b7b6215deac2437","size":14896},"out/cd0cdcd15ad1/rewritten.onnx":{"digest":"3936322000d941059bbdd3dd8fe456a45708240d4f874400cfbcfe62f3ed3c99","size":1370},"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx":{"digest":"dc2657ed1f63af5802599bd41c5e37981dec05ab6ad12f93e70f883c1fce995e","size":1351}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx","name":"model.onnx","inputs":null,"expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"tvm","version":"0.27.0","options":{}},"pool":"cpu","claim":{"error":null,"complaint":null,"platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":false,"newest":false,"bisect":false,"exact":true,"prove":true,"seconds":900.0}}','{"version":1,"token":"6f0e257857057c01c9534a4037d826b7","worker":"runner-1","pool":"cpu","seconds":11.425,"tools":{"whichop":"0.1.0"},"files":{},"prepared":null,"investigation":{"runs":[{"backend":"tvm","version":"0.27.0","pool":"cpu","outcome":"passes","device":null,"stage":"run","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":false,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":true,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[],"rewrite":null,"rewrites_tried":[],"searched":[],"texts":{},"log":""},"fault":null}',0,NULL,1.7982083209117307663e+09,1.7982083209502241611e+09,1.79820833178359699251e+09);
INSERT INTO "orders" VALUES(10,'871083da70c65a5ea246c9cf7c549429','8f8b47005be824e740a9ad501b9a2a86','digest','minimal','2026-W52','cpu','{"version":1,"token":"871083da70c65a5ea246c9cf7c549429","scope":"8f8b47005be824e740a9ad501b9a2a86","files":{"out/cd0cdcd15ad1/b49babfc/minimal.npz":{"digest":"d92068625402df5b84fab932b7cdeaeb8ab26d432d025e62a38ce477e795d5a6","size":408},"out/cd0cdcd15ad1/b49babfc/minimal.onnx":{"digest":"ddc37bb76e566b49535dd4f4f9d03e1ff0c412fb058915071515b22fda479ee7","size":154},"out/cd0cdcd15ad1/b49babfc/repro.py":{"digest":"5e23fa48cf2eab097d2c22d83fe3649e0eeb7ad4efffb9bff6552328989a5414","size":1786},"out/cd0cdcd15ad1/rewrite.py":{"digest":"4bddffb6decab21aa5bb3378f98312ac572c74f7401a2bbb6b7b6215deac2437","size":14896},"out/cd0cdcd15ad1/rewritten.onnx":{"digest":"3936322000d941059bbdd3dd8fe456a45708240d4f874400cfbcfe62f3ed3c99","size":1370},"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx":{"digest":"dc2657ed1f63af5802599bd41c5e37981dec05ab6ad12f93e70f883c1fce995e","size":1351}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"out/cd0cdcd15ad1/b49babfc/minimal.onnx","name":"model.onnx","inputs":"out/cd0cdcd15ad1/b49babfc/minimal.npz","expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"tvm","version":"0.27.0","options":{}},"pool":"cpu","claim":{"error":null,"complaint":null,"platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":false,"newest":false,"bisect":false,"exact":true,"prove":true,"seconds":900.0}}','{"version":1,"token":"871083da70c65a5ea246c9cf7c549429","worker":"runner-1","pool":"cpu","seconds":7.943,"tools":{"whichop":"0.1.0"},"files":{},"prepared":null,"investigation":{"runs":[{"backend":"tvm","version":"0.27.0","pool":"cpu","outcome":"passes","device":null,"stage":"run","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":false,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":false,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[],"rewrite":null,"rewrites_tried":[],"searched":[],"texts":{},"log":""},"fault":null}',0,NULL,1.79820833316449928281e+09,1.7982083332082338333e+09,1.79820834083076190948e+09);
INSERT INTO "orders" VALUES(11,'b68ceaa5cd30b51b3f90d09cbc848c90','8f8b47005be824e740a9ad501b9a2a86','digest','original','2026-W52','cpu','{"version":1,"token":"b68ceaa5cd30b51b3f90d09cbc848c90","scope":"8f8b47005be824e740a9ad501b9a2a86","files":{"out/cd0cdcd15ad1/b49babfc/minimal.npz":{"digest":"d92068625402df5b84fab932b7cdeaeb8ab26d432d025e62a38ce477e795d5a6","size":408},"out/cd0cdcd15ad1/b49babfc/minimal.onnx":{"digest":"ddc37bb76e566b49535dd4f4f9d03e1ff0c412fb058915071515b22fda479ee7","size":154},"out/cd0cdcd15ad1/b49babfc/repro.py":{"digest":"5e23fa48cf2eab097d2c22d83fe3649e0eeb7ad4efffb9bff6552328989a5414","size":1786},"out/cd0cdcd15ad1/rewrite.py":{"digest":"4bddffb6decab21aa5bb3378f98312ac572c74f7401a2bbb6b7b6215deac2437","size":14896},"out/cd0cdcd15ad1/rewritten.onnx":{"digest":"3936322000d941059bbdd3dd8fe456a45708240d4f874400cfbcfe62f3ed3c99","size":1370},"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx":{"digest":"dc2657ed1f63af5802599bd41c5e37981dec05ab6ad12f93e70f883c1fce995e","size":1351}},"materials":null,"assignment":{"subject":{"kind":"onnx","path":"prepared/43v1abjq/tmp437c6two/dc2657ed1f63af58.onnx","name":"model.onnx","inputs":null,"expected":null,"options":{},"quantized":false,"notes":[]},"target":{"backend":"tvm","version":"0.27.0","options":{}},"pool":"cpu","claim":{"error":null,"complaint":null,"platform":null,"processor":null,"device":null,"compared_with":null,"worked_on":null},"asked":true,"rewrite":false,"newest":false,"bisect":false,"exact":true,"prove":true,"seconds":900.0}}','{"version":1,"token":"b68ceaa5cd30b51b3f90d09cbc848c90","worker":"runner-1","pool":"cpu","seconds":8.895,"tools":{"whichop":"0.1.0"},"files":{},"prepared":null,"investigation":{"runs":[{"backend":"tvm","version":"0.27.0","pool":"cpu","outcome":"passes","device":null,"stage":"run","reason":null,"asked":true,"variant":null,"stated_version":null,"newest":false,"oldest":false,"every_release":false,"processor":"x86_64","made_up_inputs":true,"values_checked":true,"on_cpu":[],"notes":[]}],"findings":[],"rewrite":null,"rewrites_tried":[],"searched":[],"texts":{},"log":""},"fault":null}',0,NULL,1.79820833316450166697e+09,1.79820834134329080589e+09,1.79820834984859585759e+09);
CREATE TABLE repositories (
	id BIGINT NOT NULL, 
	full_name TEXT NOT NULL, 
	installation BIGINT NOT NULL, 
	private BOOLEAN NOT NULL, 
	configuration TEXT NOT NULL, 
	CONSTRAINT pk_repositories PRIMARY KEY (id)
);
INSERT INTO "repositories" VALUES(5000000000,'acme/runtime-1',77,0,'{"trigger":"issues","label":"whichop","backends":[],"labels":{},"bisect":true,"digest":true,"shadow":false,"mistakes":[]}');
CREATE TABLE usage (
	id INTEGER NOT NULL, 
	repository_id BIGINT NOT NULL, 
	person BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	amount DOUBLE NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_usage PRIMARY KEY (id)
);
INSERT INTO "usage" VALUES(1,5000000000,1993793778,'runs',1.0,1.79820824149331593517e+09);
INSERT INTO "usage" VALUES(2,5000000000,1993793778,'mib',0.0,1.79820824209261178965e+09);
INSERT INTO "usage" VALUES(3,5000000000,1993793778,'minutes',1.94850000000000023181e-01,1.79820825417179036139e+09);
INSERT INTO "usage" VALUES(4,5000000000,1993793778,'minutes',0.41015,1.79820827908299231533e+09);
INSERT INTO "usage" VALUES(5,5000000000,1993793778,'runs',1.0,1.79820827948582649237e+09);
INSERT INTO "usage" VALUES(6,5000000000,1993793778,'mib',0.0,1.79820827956885790832e+09);
INSERT INTO "usage" VALUES(7,5000000000,1993793778,'minutes',1.12516666666666667606e-01,1.79820828646049022669e+09);
INSERT INTO "usage" VALUES(8,5000000000,1993793778,'minutes',1.01133333333333325088e-01,1.79820829293492197992e+09);
INSERT INTO "usage" VALUES(9,5000000000,1993793778,'runs',1.0,1.79820829404840326314e+09);
INSERT INTO "usage" VALUES(10,5000000000,1993793778,'mib',0.0,1.79820829423814129831e+09);
INSERT INTO "usage" VALUES(11,5000000000,1993793778,'minutes',5.32833333333333353243e-02,1.7982082976866176128e+09);
INSERT INTO "usage" VALUES(12,5000000000,1993793778,'minutes',8.33999999999999880317e-02,1.79820830294767975811e+09);
INSERT INTO "usage" VALUES(13,5000000000,1993793778,'runs',1.0,1.79820830332244086264e+09);
INSERT INTO "usage" VALUES(14,5000000000,1993793778,'mib',0.0,1.79820830342036604883e+09);
CREATE INDEX ix_deliveries_due_at ON deliveries (due_at);
CREATE INDEX ix_deliveries_received_at ON deliveries (received_at);
CREATE INDEX ix_repositories_installation ON repositories (installation);
CREATE INDEX ix_usage_person ON usage (person);
CREATE INDEX ix_usage_repository_id ON usage (repository_id);
CREATE INDEX ix_cases_due_at ON cases (due_at);
CREATE INDEX ix_cases_repository_id ON cases (repository_id);
CREATE INDEX ix_digests_repository_id ON digests (repository_id);
CREATE INDEX ix_jobs_case_id ON jobs (case_id);
CREATE INDEX ix_jobs_due_at ON jobs (due_at);
CREATE INDEX ix_jobs_finished_at ON jobs (finished_at);
CREATE INDEX ix_jobs_likeness ON jobs (likeness);
CREATE INDEX ix_history_job_id ON history (job_id);
CREATE INDEX ix_orders_job_id ON orders (job_id);
CREATE INDEX ix_orders_open ON orders (open);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('cases',4);
COMMIT;
