"""Seeded models that between them use every op of the MIL evaluator. Imported in a guest."""

import coremltools as ct
import numpy as np
import torch
import torch.nn.functional as F
from coremltools.converters.mil import Builder as mb
from torch import nn

from runners.adapters.mil import Unevaluated, evaluate

torch.manual_seed(0)
torch.set_grad_enabled(False)
R = torch.randn
UNARY = "abs ceil cos cosh exp exp2 floor round sign sin sinh square tan atan erf sigmoid"


def unary(x):
    near = x.tanh()
    activations = (
        F.relu,
        F.relu6,
        F.leaky_relu,
        F.elu,
        F.hardsigmoid,
        F.silu,
        F.softsign,
        F.softplus,
        F.gelu,
    )
    return (
        *(getattr(torch, name)(x) for name in UNARY.split()),
        *(function(x * 4) for function in activations),
        *(near.acos(), near.asin(), (near / 2).atanh(), x.abs().sqrt(), x.abs().log(), x.abs().rsqrt()),
        *(
            F.gelu(x, approximate="tanh"),
            x.clamp(-0.5, 1),
            F.threshold(x, 0.5, 0.5),
            F.threshold(x, 0.5, -2),
            F.softplus(x, beta=2),
        ),
        *(F.prelu(x, torch.tensor([0.1, 0.2, 0.3])), (x.abs() + 20).reciprocal(), (x * 3).int()),
    )


def binary(x, y):
    a, b = x > 0, y > 0
    return (
        *(x + y, x - y, x * y, x / y, x.abs() ** y, x // y, torch.maximum(x, y), torch.minimum(x, y)),
        *(x > y, x >= y, x < y, x <= y, x.round() == y.round(), x.round() != y.round()),
        *(a & b, a.logical_or(b), a.logical_xor(b), ~a, torch.where(a, x, y)),
    )


def reductions(x):
    return (
        *(x.sum(), x.sum((0, 2), keepdim=True), x.mean(-1), x.amax(1), x.amin((1, 2)), x.logsumexp((0, 1))),
        *(x.argmax(1), x.argmin(-1, keepdim=True), x.norm(1, dim=1), x.norm(2, dim=2), x.softmax(1)),
        *(x.cumsum(1), x.argsort(1), *x.sort(0, descending=True), *x.topk(2), *x.topk(2, 1, largest=False)),
        x.round().topk(3)[0],
    )


def movement(x):
    return (
        *(x.reshape(2, -1), x[:, None].squeeze(1) + 1, x.permute(3, 0, 2, 1), x.flip(1, 3), x[None] + 1),
        *(torch.cat([x, -x], 1), torch.stack([x, -x], -1), *x.split([1, 3], 1), *x.chunk(2, 3)),
        *(
            F.pad(x, (1, 2, 0, 1), value=3),
            F.pad(x, (1, 2, 2, 1), "reflect"),
            F.pad(x, (1, 2, 2, 1), "replicate"),
        ),
        *(x.tril(), x.triu(), F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), x.repeat(1, 2, 1, 3)),
        *(x[1, 1:, ::2, -3:], x[1, 2, 3, 4], x[:, :1].squeeze()),
    )


def indexing(x, i):
    changed, pairs = x.clone(), x.clone()
    changed[1:3, ::2] = x[:2, :3] * 2
    pairs[i[0], i[1]] = x[0]
    return (
        *(x[i], x.index_select(1, i[0]), x.gather(1, i), x[i[0], i[1]], changed, pairs),
        *(
            x.scatter(1, i, -x),
            x.scatter_add(1, i[:1].repeat(5, 1).t(), x),
            F.one_hot(i[0], 6),
            (x > 0).nonzero(),
        ),
    )


def sampling(x, grid):
    return (
        F.interpolate(x, scale_factor=(2, 3)),
        *(
            F.interpolate(x, size, mode="bilinear", align_corners=aligned)
            for size in ((9, 4), (1, 12))
            for aligned in (True, False)
        ),
        F.grid_sample(x, grid, align_corners=True),
        F.grid_sample(x, grid, align_corners=False),
        F.grid_sample(x, grid, padding_mode="border", align_corners=False),
    )


def pools(x):
    return (
        *(F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, (2, 3), 2, ceil_mode=True), F.max_pool1d(x[0], 2)),
        *(
            F.avg_pool2d(x, 3, 2, 1),
            F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            F.max_pool3d(x[None], 2),
        ),
        *(F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), F.avg_pool2d(x, 2, 2, 1, True, False)),
    )


def products(x, mask):
    return (
        x @ x.transpose(-1, -2),
        torch.einsum("nchw,nwhu->nchu", x, x.permute(0, 3, 2, 1)),
        F.scaled_dot_product_attention(x, x.cos(), x.sin()),
        F.scaled_dot_product_attention(x, x.cos(), x.sin(), mask),
        F.scaled_dot_product_attention(x, x.cos(), x.sin(), is_causal=True),
    )


def dynamic(x):
    steps = torch.arange(x.shape[1])
    return (x.reshape(x.shape[1], -1), torch.ones_like(x) + steps[:, None], x.new_zeros(x.shape[1]), x[:, 1:])


class Model(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)
        for name, tensor in self.state_dict().items():
            if tensor.is_floating_point():
                tensor.uniform_(0.5 if "var" in name else -0.5, 1)

    def forward(self, *inputs):
        return self.function(*inputs, *self.layers)


def each(x, *layers):
    return tuple(torch.utils._pytree.tree_leaves([layer(x) for layer in layers]))


MODELS = {
    "unary": (Model(unary), R(2, 3, 4, 5)),
    "binary": (Model(binary), R(3, 4), R(2, 1, 4)),
    "reductions": (Model(reductions), R(3, 4, 5)),
    "movement": (Model(movement), R(2, 4, 4, 6)),
    "indexing": (Model(indexing), R(5, 5), torch.rand(5, 5).argsort(1)),
    "sampling": (Model(sampling), R(2, 3, 5, 6), R(2, 4, 3, 2)),
    "pools": (Model(pools), R(2, 3, 7, 8)),
    "products": (Model(products), R(2, 3, 4, 5), R(4, 4)),
    "images": (
        Model(
            each,
            nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=2),
            nn.Conv2d(4, 4, (2, 3), padding="same", groups=4, bias=False),
            nn.Conv3d(2, 3, 2, 2, 1),
            nn.ConvTranspose2d(4, 6, (3, 2), (2, 3), (1, 0), dilation=(1, 2), groups=2),
            nn.ConvTranspose2d(4, 2, 3, 2, 1, output_padding=1),
            *(nn.BatchNorm2d(4), nn.InstanceNorm2d(4, affine=True), nn.GroupNorm(2, 4), nn.LayerNorm((7, 8))),
            nn.LocalResponseNorm(3, alpha=0.5),
        ),
        R(2, 4, 7, 8),
    ),
    "sequences": (
        Model(
            each,
            *(nn.Linear(4, 3), nn.Conv1d(2, 3, 2), nn.ConvTranspose1d(2, 3, 2, 2)),
            *(nn.RNN(4, 3), nn.LSTM(4, 3), nn.LSTM(4, 3, bidirectional=True), nn.GRU(4, 3)),
        ),
        R(5, 2, 4),
    ),
}
PLACES = np.array([2, 0], np.int32)
# Ops and arguments that the models above are not converted to, each beside the same in torch.
BUILT = (
    (lambda x: mb.identity(x=x), lambda x: x),
    (lambda x: mb.softsign(x=x), F.softsign),
    (lambda x: mb.local_response_norm(x=x, size=3, alpha=0.5), nn.LocalResponseNorm(3, alpha=0.5)),
    (lambda x: mb.square(x=x), torch.square),
    (lambda x: mb.threshold(x=x, alpha=0.5), lambda x: x.clamp(min=0.5)),
    (lambda x: mb.thresholded_relu(x=x, alpha=0.5), lambda x: F.threshold(x, 0.5, 0)),
    (lambda x: mb.gelu(x=x, mode="SIGMOID_APPROXIMATION"), lambda x: x * (1.702 * x).sigmoid()),
    (lambda x: mb.mod(x=mb.abs(x=x), y=0.3), lambda x: x.abs() % 0.3),
    (lambda x: mb.reduce_prod(x=x, axes=[1]), lambda x: x.prod(1)),
    (lambda x: mb.reduce_l1_norm(x=x, axes=[1]), lambda x: x.abs().sum(1)),
    (lambda x: mb.reduce_sum_square(x=x, axes=[1]), lambda x: x.square().sum(1)),
    (lambda x: mb.cumsum(x=x, axis=1, exclusive=True, reverse=True), lambda x: x.sum(1, True) - x.cumsum(1)),
    (
        lambda x: mb.concat(values=[x, mb.abs(x=x)], axis=-1, interleave=True),
        lambda x: torch.stack([x, x.abs()], -1).flatten(-2),
    ),
    (lambda x: mb.reshape(x=x, shape=[-1, 0]), lambda x: x.flatten(0, 1)),
    (lambda x: mb.sliding_windows(x=x, axis=2, size=2, stride=2), lambda x: x.unfold(2, 2, 2)),
    (lambda x: mb.slice_by_size(x=x, begin=[0, 1, 1], size=[1, -1, 2]), lambda x: x[:1, -2:, 1:3]),
    (lambda x: mb.fill_like(ref_tensor=x, value=2.0), lambda x: torch.full_like(x, 2)),
    (lambda x: mb.gather_nd(x=x, indices=PLACES[:, None], batch_dims=1), lambda x: x[[0, 1], [2, 0]]),
    *(
        (
            lambda x, mode=mode: mb.scatter(data=x, indices=PLACES[[0, 0, 1]], updates=x, axis=1, mode=mode),
            lambda x, name=name: x.index_reduce(1, torch.tensor([2, 2, 0]), x, name),
        )
        for mode, name in (("mul", "prod"), ("max", "amax"), ("min", "amin"))
    ),
    (
        lambda x: mb.resize_nearest_neighbor(x=x, target_size_height=6, target_size_width=15),
        lambda x: F.interpolate(x[None], (6, 15))[0],
    ),
    (
        lambda x: mb.resize_bilinear(
            x=x, target_size_height=4, target_size_width=3, sampling_mode="UNALIGN_CORNERS"
        ),
        lambda x: F.interpolate(x[None], (4, 3), mode="bilinear")[0],
    ),
    (
        lambda x: mb.conv(x=x, weight=np.ones((1, 3, 2), np.float32), pad_type="same_lower"),
        lambda x: F.conv1d(F.pad(x, (1, 0)), torch.ones(1, 3, 2)),
    ),
)
UNKNOWABLE = {
    "random_normal": lambda x: mb.add(x=x, y=mb.random_normal(shape=[5])),
    "mod": lambda x: mb.mod(x=x, y=0.3),
    "cast": lambda x: mb.cast(x=mb.mul(x=x, y=1e20), dtype="int32"),
    "topk": lambda x: mb.topk(x=mb.sign(x=x), k=2)[1],
    "gather": lambda x: mb.gather(x=x, indices=mb.cast(x=mb.mul(x=x, y=9.0), dtype="int32")),
    "scatter": lambda x: mb.scatter(data=x, indices=[0, 0], updates=x, mode="update"),
    "upsample_nearest_neighbor": lambda x: mb.upsample_nearest_neighbor(
        x=x, scale_factor_height=1.5, scale_factor_width=1.5
    ),
}


def built(function, x):
    return mb.program([mb.TensorSpec(x.shape)], opset_version=ct.target.iOS18)(lambda x: function(x))


def converted(model, inputs, shapes=None, **options):
    shapes = shapes or [x.shape for x in inputs]
    types = [
        ct.TensorType(f"x{at}", shape, np.float32 if x.is_floating_point() else np.int32)
        for at, (x, shape) in enumerate(zip(inputs, shapes, strict=True))
    ]
    usual = {"convert_to": "milinternal", "compute_precision": ct.precision.FLOAT32}
    traced = torch.jit.trace(model.eval(), inputs, check_trace=False)
    return ct.convert(traced, inputs=types, **{**usual, **options})


def compared(program, inputs, expected):
    function = program.functions["main"]
    return {
        "ops": [op.op_type for op in function.operations],
        "actual": evaluate(
            program, {name: x.numpy() for name, x in zip(function.inputs, inputs, strict=True)}
        ),
        "expected": [value.numpy() for value in expected],
    }


def run():
    found = {}
    newest = {"minimum_deployment_target": ct.target.iOS18}
    for name, (model, *inputs) in MODELS.items():
        found[name] = compared(converted(model, inputs), inputs, model(*inputs))
        if name in ("indexing", "products", "movement"):
            found[f"{name} for iOS 18"] = compared(converted(model, inputs, **newest), inputs, model(*inputs))
    x = R(2, 3, 5)
    program = built(lambda x: [build(x) for build, _ in BUILT], x)
    found["built"] = compared(program, [x], [same(x) for _, same in BUILT])
    longer = R(2, 7, 5)
    program = converted(Model(dynamic), [x], [(2, ct.RangeDim(2, 9), 5)])
    found["dynamic"] = compared(program, [longer], dynamic(longer))
    package = {"convert_to": "mlprogram", "compute_precision": None, "skip_model_load": True}
    program = converted(Model(pools), [longer[None]], **package)._mil_program
    half = compared(program, [longer[None]], pools(longer[None]))
    refused = {}
    for name, function in UNKNOWABLE.items():
        try:
            evaluate(built(function, x), {"x": x.numpy()})
        except Unevaluated as error:
            refused[name] = error.op_type
    return {"models": found, "half": half, "refused": refused, "unknowable": list(UNKNOWABLE)}
