"""`python -m benchmarks.torch_models healthy` counts false alarms on real models, and `cure` times a cure.

`healthy` takes resnet18, distilgpt2 and the whisper-tiny encoder through both of torch's ONNX exporters, with
dynamic sizes, and through coremltools. The TorchScript exporter and coremltools really refuse distilgpt2, for
`diff`. `cure` gives `whichop run` a resnet18 with one `logaddexp`, traced for coremltools.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.mil import download
from runners import backends
from runners.host import this_host
from workers.contracts.subject import Claim
from workers.scripts.candidate import Candidate, Context
from workers.scripts.findings import likeliest
from workers.scripts.recipe import Recipe, ScriptStep
from workers.scripts.search import search

# By name: the part that is converted, its example, and its dynamic axes.
MODELS = {
    "microsoft/resnet-18": ("model", "torch.randn(2, 3, 224, 224)", [0]),
    "distilbert/distilgpt2": ("model", "torch.randint(5000, (2, 7))", [0, 1]),
    "openai/whisper-tiny": ("model.encoder", "torch.randn(2, 80, 3000)", [0]),
}
HEAD = """
import torch, transformers

class Hidden(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.part = {part}

    def forward(self, x):
        return self.part(x, return_dict=False)[0]

model = transformers.AutoModel.from_pretrained({name!r})
model.config.use_cache = False
net = Hidden(model).eval()
x, axes = {example}, {axes}
"""
EXPORT = "torch.onnx.export(net, (x,), 'net.onnx', input_names=['x'], "
# By title: what is blamed, what is installed, and the script's last lines.
ROUTES = {
    "TorchScript exporter": ("torch-onnx", "onnxruntime", EXPORT + "dynamic_axes={'x': axes}, dynamo=False)"),
    "dynamo exporter": (
        "torch-onnx",
        "onnxruntime",
        EXPORT + "dynamic_shapes=[dict.fromkeys(axes, torch.export.Dim.DYNAMIC)], dynamo=True)",
    ),
    "coremltools": (
        "coremltools",
        "coremltools",
        "import coremltools as ct\nct.convert(torch.export.export(net, (x,)).run_decompositions({}))",
    ),
}
RESNET = """
import coremltools as ct
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, before, after, odd):
        super().__init__()
        stride, self.odd = 1 + (before != after), odd
        self.main = nn.Sequential(
            nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(),
            nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after),
        )
        skip = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
        self.skip = nn.Sequential(*(skip if before != after else []))

    def forward(self, x):
        main, skip = self.main(x), self.skip(x)
        return torch.relu(torch.logaddexp(main, skip) if self.odd else main + skip)


widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
net = nn.Sequential(
    nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1),
    *(Block(widths[at], widths[at + 1], at == 4) for at in range(8)),
    nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000),
).eval()
x = torch.randn(1, 3, 224, 224)
ct.convert(torch.jit.trace(net, x), inputs=[ct.TensorType(shape=x.shape)])
"""


def healthy() -> None:
    host = this_host()
    folder = host.cache / "benchmarks" / "mil"
    for name, (part, example, axes) in MODELS.items():
        download(name, folder / name)
        for title, (blamed, installed, tail) in ROUTES.items():
            head = HEAD.format(name=name, part=part, example=example, axes=axes)
            recipe = Recipe(
                steps=(ScriptStep(place="convert.py", source=head + tail),),
                imports=("torch", "transformers", installed),
                hub_models={name: name},
            )
            releases = {installed: backends.default_version(backends.find(installed))}
            with tempfile.TemporaryDirectory(dir=folder) as out:
                context = Context(host, folder, Path(out), Claim(), releases)
                record = search(Candidate(recipe, releases), context, 1800).record
            alarm = likeliest(record, backends.find(blamed), Claim())
            said = alarm.message if alarm else record.stop.text if record.stop else "no alarm"
            print(
                name, title, f"{len(record.compared_on(blamed))} compared", said[:200], sep=" | ", flush=True
            )


def cure() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "resnet.py").write_text(RESNET)
        command = [sys.executable, "-m", "bot", "run", "resnet.py", "--offline", "--out", "out"]
        started = time.monotonic()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        result = json.loads(Path(folder, "out", "result.json").read_text())
    finding = result["findings"][0]
    print(f"{time.monotonic() - started:.0f} s, {finding['trials']} trials")
    print([node["op"] for node in finding["culprit"]], result["workaround"]["summary"])


if __name__ == "__main__":
    {"healthy": healthy, "cure": cure}[sys.argv[1]]()
