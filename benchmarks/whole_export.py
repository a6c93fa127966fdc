"""Exports a Hugging Face model as its users would, with torch's outputs at two other sizes.

python whole_export.py MODEL_ID dynamo|torchscript FOLDER

It runs in an environment of its own, which `whole.py` makes.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers

# Batch and length: of the export, and then those that a rewrite is held to.
SIZES = ((2, 7), (1, 12), (3, 5))


def inputs_of(model, batch: int, length: int) -> dict:
    fixed = {"pixel_values": (3, 224, 224), "input_features": (80, 3000)}
    if model.main_input_name in fixed:
        return {model.main_input_name: torch.randn(batch, *fixed[model.main_input_name])}
    padded = torch.arange(length) < length - torch.arange(batch)[:, None]
    return {"input_ids": torch.randint(100, 4000, (batch, length)), "attention_mask": padded.long()}


class LastState(torch.nn.Module):
    def __init__(self, model, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *values):
        return self.model(**dict(zip(self.names, values, strict=True)))[0]


def main(name: str, exporter: str, folder: Path) -> None:
    torch.manual_seed(1)
    model = transformers.AutoModel.from_pretrained(name)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    sets = [inputs_of(model, *sizes) for sizes in SIZES]
    module = LastState(model, list(sets[0])).eval()
    for index, feeds in enumerate(sets):
        np.savez(folder / f"inputs{index}.npz", **{key: value.numpy() for key, value in feeds.items()})
        with torch.no_grad():
            np.savez(folder / f"outputs{index}.npz", module(*feeds.values()).numpy())
    axes = {key: {0: "batch", 1: "length"} if x.ndim == 2 else {0: "batch"} for key, x in sets[0].items()}
    options = {
        "dynamo": {"dynamic_shapes": (tuple(axes.values()),)},
        "torchscript": {"dynamo": False, "dynamic_axes": axes, "opset_version": 17},
    }
    example = tuple(sets[0].values())
    torch.onnx.export(module, example, folder / "model.onnx", input_names=list(axes), **options[exporter])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
