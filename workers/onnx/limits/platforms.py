"""For each platform: the graph as it would see it, and the limits to hold that graph to."""

import contextlib
import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import onnx

from runners.backends import coreml_options
from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Values
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph.inputs import SIZES, make_inputs
from workers.onnx.graph.shapes import Shapes, sizes_of
from workers.onnx.limits import bindings, coreml_converters, coreml_provider
from workers.onnx.limits.coreml_ops import NETWORK, PROGRAM
from workers.onnx.limits.limit import Survey, release_of
from workers.onnx.limits.typed import Typed

PROVIDER_VIEW = "runners.guest.provider_view:optimized"
NAMED_EMPTY = re.compile(r"Input \((.+?)\) has a dynamic shape")


@dataclass(frozen=True)
class ReportedModel:
    """The reporter's model, and what is known beside it."""

    engine: Engine
    started: bool  # the backend's own release is running in the engine
    model: onnx.ModelProto
    given: Values
    error: str | None
    shapes: Shapes = dataclasses.field(default_factory=dict)  # as the user asked

    @property
    def converts(self) -> bool:
        """The backend is a converter of ONNX models, whose first stage runs anywhere."""
        return self.started and self.engine.backend.family == "onnx-coreml"

    @cached_property
    def feeds(self) -> Values:
        """The reporter's, or made up at the first size that the model accepts. Raises NotRun."""
        sizes = {**sizes_of(self.model, self.shapes), **(self.engine.options.get("free_dimensions") or {})}
        for size in SIZES:
            feeds = make_inputs(self.model, size=size, given=self.given, sizes=sizes, shapes=self.shapes)
            sample = Sample(self.engine, self.model, feeds)
            if not sample.dynamic or sample.sound:
                return feeds
        raise NotRun("the model accepts no inputs that whichop could make up")

    @cached_property
    def external(self) -> set[str]:
        """Weights that the reporter keeps in another file. Loading puts large ones in a file of ours."""
        places = ((w.name, e) for w in self.model.graph.initializer for e in w.external_data)
        return {name for name, e in places if e.key == "location" and not e.value.startswith("whichop-")}

    def values(self, model: onnx.ModelProto, made_up: bool = False) -> Values:
        """Every tensor of a run on the reporter's inputs, or if `made_up`, on any. Empty if there is none."""
        with contextlib.suppress(NotRun):
            if self.given or made_up:
                return {**self.feeds, **self.engine.evaluate(model, self.feeds, everything=True).values}
        return {}


def _with_every_rank(reported: ReportedModel, model: onnx.ModelProto) -> Typed:
    """A converter meets the ranks of a real run, which inference may not find."""
    view = Typed(model, reported.engine.infer(model))
    unknown = [name for name in view.producer if view.shape(name) is None]
    values = reported.values(model, made_up=True) if unknown else {}
    view.types.update((name, kind) for name in unknown if (kind := graphs.type_of(values.get(name))))
    return view


def _as_the_provider_sees(reported: ReportedModel, model: onnx.ModelProto) -> Typed:
    """By the reporter's release on the CPU, which optimizes and infers as it does on a Mac."""
    engine = reported.engine
    guests = [engine.runner.guest, engine.toolbox.guest] if reported.started else [engine.toolbox.guest]
    with engine.saved(model) as path:
        for guest in guests:
            reply = guest.call(PROVIDER_VIEW, engine.remaining(), model=path, options=engine.options)
            if isinstance(reply.value, bytes | bytearray | memoryview):
                return Typed(onnx.ModelProto.FromString(bytes(reply.value)))
    raise NotRun(f"onnxruntime does not load the model on the CPU either: {reply.message}")


def _provider(reported: ReportedModel, model: onnx.ModelProto) -> tuple[Typed, Survey]:
    view, choices = _as_the_provider_sees(reported, model), coreml_options.named(reported.engine.options)
    empty = {name for name, value in reported.values(model).items() if getattr(value, "size", 1) == 0}
    release = release_of(reported.engine.version)[1]
    setup = coreml_provider.Setup(
        release,
        PROGRAM if choices.get("ModelFormat") == PROGRAM and release >= 18 else NETWORK,
        choices.get("RequireStaticInputShapes") == "1",
        reported.external,
        empty.union(NAMED_EMPTY.findall(reported.error or "")),
    )
    survey = coreml_provider.survey(view, setup)
    if release < 18:
        return view, survey
    form = NETWORK if setup.model_format == PROGRAM else PROGRAM
    other = coreml_provider.survey(view, dataclasses.replace(setup, model_format=form))
    if other.explains(reported.error) and not survey.explains(reported.error):
        # The format is often chosen in code that the report leaves out.
        return view, dataclasses.replace(other, notes=(*other.notes, f"The pasted error fits only {form}."))
    clear = " In that format the session should load." if survey.fatal and not other.fatal else ""
    return view, dataclasses.replace(survey, notes=(*survey.notes, other.notes[0] + clear))


def _converter(
    survey: Callable[[Typed, str | None], Survey],
) -> Callable[[ReportedModel, onnx.ModelProto], tuple[Typed, Survey]]:
    return lambda reported, model: (view := _with_every_rank(reported, model), survey(view, reported.error))


def _binding(reported: ReportedModel, model: onnx.ModelProto) -> tuple[Typed, Survey]:
    view = Typed(model, reported.engine.infer(model))
    return view, bindings.survey(view, reported.engine.backend.name, release_of(reported.engine.version))


PLATFORMS = {
    "onnxruntime-coreml": _provider,
    "coremltools": _converter(coreml_converters.survey_coremltools),
    "onnx-coreml": _converter(coreml_converters.survey_onnx_coreml),
    **dict.fromkeys((api.backend for api in bindings.APIS), _binding),
}
