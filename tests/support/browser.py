"""Tiny models, and a warm browser to try them in."""

import contextlib
import itertools

import onnx
import onnx.parser

from runners import backends
from runners.calls.runner import Runner
from runners.host import this_host

CHECK = "runners.adapters.browser.repro:check"


def model(text, opset=17):
    """A graph in ONNX's text format, with each node named after its first output."""
    parsed = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {text}')
    for node in parsed.graph.node:
        node.name = f"{node.output[0]}_node"
    return parsed


class Bench:
    def __init__(self, runner, folder):
        self.runner, self.folder, self.numbers = runner, folder, itertools.count()

    def trial(self, model, *feeds, **options):
        path = self.folder / f"{next(self.numbers)}.onnx"
        onnx.save(model, path)
        return self.runner.trial(path, *feeds, options=options)

    def page(self, model, feeds, expected=None, **options):
        return self.runner.backend.page(
            self.runner.version, options, model.SerializeToString(), feeds, expected
        )

    def open(self, html):
        return self.runner.guest.call(CHECK, html=html)


@contextlib.contextmanager
def bench(name, version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    with Runner(this_host(), backends.find(name), version, folder) as runner:
        yield Bench(runner, folder)
