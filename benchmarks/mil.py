"""Evaluates whole converted models beside torch: `python -m benchmarks.mil`.

It traces `microsoft/resnet-18` and `sentence-transformers/all-MiniLM-L6-v2`, converts them with coremltools,
and evaluates every op with numpy. MiniLM is traced at 16 tokens, and evaluated on 2 x 128.
"""

from pathlib import Path

import httpx

from runners.host import this_host
from tests.support.torch_guests import torch_guest

MODELS = ("microsoft/resnet-18", "sentence-transformers/all-MiniLM-L6-v2")


def download(model: str, folder: Path) -> None:
    for name in ("config.json", "model.safetensors"):
        if not (folder / name).exists():
            address = f"https://huggingface.co/{model}/resolve/main/{name}"
            content = httpx.get(address, follow_redirects=True, timeout=600).raise_for_status().content
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def main() -> None:
    models = this_host().cache / "benchmarks" / "mil"
    for model in MODELS:
        download(model, models / model)
    with torch_guest("coremltools", models, Path(__file__).parent, packages=("transformers<5",)) as guest:
        for model in MODELS:
            reply = guest.call("mil_guest:compare", folder=str(models / model))
            if reply.status != "pass":
                raise SystemExit(f"{model}: {reply.message}\n{reply.log}")
            for row in reply.value:
                print(model, *row, sep=" | ")


if __name__ == "__main__":
    main()
