"""Investigates models in ONNX's text format, on backends that stay warm for a module's tests."""

import contextlib
import dataclasses

import numpy as np
import onnx.parser

from runners import backends
from runners.host import this_host
from workers.contracts.subject import Assignment, Claim, Subject, Target
from workers.onnx.engine import start_engine
from workers.onnx.investigation import investigate_model


def parse(text, opset=17, ir=8, domains=""):
    return onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["" : {opset}{domains}]>\n{text}')


def floats(*shape, seed=0, dtype="float32"):
    return np.random.default_rng(seed).uniform(-2, 2, shape).astype(dtype)


class WarmEngines:
    def __init__(self, folder):
        self.folder, self.stack, self.engines = folder, contextlib.ExitStack(), {}

    def engine(self, release, **changes):
        """With no trials behind it."""
        if release not in self.engines:
            name, version = release.split("@")
            arguments = (this_host(), backends.find(name), version, self.folder, self.folder / "model.onnx")
            self.engines[release] = self.stack.enter_context(start_engine(*arguments, {}, float("inf")))
        warm = self.engines[release]
        return dataclasses.replace(warm.on(warm.runner), distrusted=set(), **changes)

    def investigate(
        self,
        release,
        model,
        feeds=None,
        error=None,
        engine=None,
        claim=None,
        exported=None,
        seen=None,
        **changes,
    ):
        engine = engine or self.engine(release, **changes)
        assignment = Assignment(
            subject=Subject(kind="onnx", path="model.onnx", name="model.onnx"),
            target=Target(backend=engine.backend.name),
            pool="cpu",
            claim=claim or Claim(error=error),
            rewrite=False,
        )
        return investigate_model(
            engine,
            assignment,
            parse(model) if isinstance(model, str) else model,
            feeds or {},
            exported,
            seen=seen,
        ).observation

    def finding(self, *arguments, **keywords):
        (finding,) = self.investigate(*arguments, **keywords).findings
        return finding


def ops(finding):
    return [node.op for node in finding.culprit]
