"""Which packages a script is given."""

import zipfile

import pytest
from msgspec.structs import replace

from runners.host import this_host
from runners.spec import Requirements
from workers.contracts.subject import Claim, Materials, Script
from workers.prepare.inventory import Inventory
from workers.prepare.recipes import recipe_for
from workers.scripts.candidate import Candidate, Context
from workers.scripts.choices import choices
from workers.scripts.environments import environments
from workers.scripts.model_formats import export_defaults, newest_ir
from workers.scripts.packages import without_library_versions
from workers.scripts.recipe import Recipe

BACKEND = Requirements(("onnxruntime==1.21.1", "onnx"))


@pytest.fixture(autouse=True)
def configured_torch(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "torch-2.5.0+cpu-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "torch-2.5.0+cpu.dist-info/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 2.5.0+cpu\n"
        )
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))


def ladder(source, before=None, **fields):
    recipe = recipe_for(Materials(scripts=(Script(source=source),), **fields), Inventory((), ()), None)
    return list(choices(replace(recipe, before=before), [BACKEND], "1.21.1", this_host()))


def extras(choice):
    return set(choice.requirements.packages) - set(BACKEND.packages)


def test_a_plain_script_shares_its_backends_environment():
    assert ladder("import os, numpy, onnxruntime, my_own_module")[0].requirements == BACKEND


def test_imports_and_install_lines_become_wheels_from_the_index():
    listed = ("onnxruntime-gpu==1.18", "einops>=0.7", "torchvision", "x @ https://example.org/x.whl", "-e .")
    assert extras(ladder("import cv2\nfrom sklearn.svm import SVC", packages=listed)[0]) == {
        "opencv-python-headless", "scikit-learn", "einops>=0.7",
    }  # fmt: skip


def test_stated_versions_come_first_and_are_then_given_up_with_a_note():
    first, older, *_, last = ladder("import scipy", versions={"scipy": "1.5.0", "pandas": "2.0"})
    assert (extras(first), first.deviations) == ({"scipy==1.5.0"}, ())
    assert older.requirements.python == "3.7"
    assert (extras(last), tuple(one.text for one in last.deviations)) == (
        {"scipy"},
        ("The script ran without the reported scipy 1.5.0.",),
    )


@pytest.mark.parametrize(
    ("source", "stated", "wanted"),
    [
        ("import torch", {}, {"torch==2.5.0+cpu"}),
        ("import torch", {"torch": "2.9.1+cu128"}, {"torch==2.5.0+cpu"}),
        ("import torch", {"torch": "1.13.1"}, {"torch==1.13.1"}),
        ("import torch\ntorch.onnx.export", {"torch": "1.4.0"}, {"torch==2.5.0+cpu"}),
        ("import torch\ntorch.onnx.export", {}, {"torch==2.5.0+cpu", "onnxscript"}),
    ],
)
def test_the_configured_torch_is_used_where_it_will_do(source, stated, wanted):
    assert extras(ladder(source, versions=stated)[0]) == wanted


def test_cuda_is_installed_for_a_companion_only_if_the_operator_allows_it(monkeypatch):
    refused, without, *_ = ladder("import torch, torchvision")
    assert "torchvision, which would bring gigabytes" in refused.refused
    assert (extras(without), without.refused) == ({"torch==2.5.0+cpu"}, None)
    assert all(one.refused for one in ladder("import timm"))
    monkeypatch.setenv("WHICHOP_CUDA_TORCH", "yes")
    assert extras(ladder("import torch, torchvision")[0]) == {"torch", "torchvision"}


def test_no_other_torch_than_the_configured_one_is_installed_unless_the_operator_allows_it(monkeypatch):
    stated = ladder("import torch", versions={"torch": "1.13.1"})
    assert "torch 1.13.1, which would bring gigabytes" in stated[0].refused
    assert all(extras(one) == {"torch==2.5.0+cpu"} for one in stated if not one.refused)
    assert ladder("import os", packages=("needs-torch",))[0].requirements.preferred == ("torch==2.5.0+cpu",)
    monkeypatch.setenv("WHICHOP_CUDA_TORCH", "yes")
    assert not ladder("import torch", versions={"torch": "1.13.1"})[0].refused


def test_a_model_is_written_for_the_stated_onnxruntime_whichever_captures_it():
    chosen = ladder("import onnx\nonnx.helper.make_model(g)", versions={"onnxruntime-web": "1.14.0"})
    assert extras(chosen[0]) == {"onnx<1.14"}


def test_a_script_that_todays_libraries_break_gets_those_of_its_time():
    first = ladder("import torch\ntorch.onnx.export", "2020-03-04", versions={"torch": "1.4.0"})[0]
    assert (extras(first), first.requirements.before) == ({"torch==1.4.0", "setuptools<81"}, "2020-03-04")


def test_a_model_built_with_onnxs_defaults_must_load():
    assert extras(ladder("import onnx\nonnx.helper.make_model(g)")[0]) == {"onnx<1.18"}


def test_the_operator_can_narrow_the_packages(monkeypatch):
    monkeypatch.setenv("WHICHOP_SCRIPT_PACKAGES", "onnx*, Scikit_Learn")
    assert extras(ladder("import sklearn, onnxsim, torch", packages=("einops",))[0]) == {
        "scikit-learn",
        "onnxsim",
    }


def test_the_stated_torch_is_the_last_resort_after_the_configured_one():
    first, *_, last = ladder("import torch", versions={"torch": "2.0.1"})
    assert (extras(first), extras(last)) == ({"torch==2.5.0+cpu"}, {"torch==2.0.1"})


def test_a_later_release_can_be_given_later_libraries():
    recipe = Recipe(steps=(), imports=(), versions={"torch": "1.12.1", "apache-tvm": "0.21"})
    assert without_library_versions(recipe).versions == {"apache-tvm": "0.21"}


def test_onnx_is_not_held_back_when_the_report_is_that_its_models_are_too_new():
    source, claim = "import onnx\nonnx.helper.make_model(g)", Claim(error="Unsupported model IR version: 12")
    assert extras(ladder(source)[0]) == {"onnx<1.18"}
    assert extras(ladder(source, claim=claim)[0]) == set()


def test_an_export_is_not_worth_the_stated_torch_from_the_index():
    chosen = ladder("import torch\ntorch.onnx.export", versions={"torch": "1.10.0"})
    assert all("torch==2.5.0+cpu" in extras(choice) for choice in chosen)


@pytest.mark.parametrize(
    ("fields", "opset", "ir"),
    [
        ({"versions": {"onnxruntime": "1.12.0"}}, 14, 8),
        ({"versions": {"onnxruntime-web": "1.16.3"}, "files": {"a.onnx": "files/a.onnx"}}, 17, None),
        ({"versions": {"onnxruntime": "1.12.0", "torch": "1.12.1"}}, 13, 8),
        ({"versions": {"onnxruntime": "1.12.0"}, "error": "Unsupported model IR version: 10"}, None, None),
        ({"versions": {"onnxruntime": "1.8.1"}}, 9, 7),
        ({"versions": {"onnxruntime": "1.21.1"}}, None, None),
    ],
)
def test_an_old_onnxruntime_dates_the_models_that_a_script_makes(fields, opset, ir):
    recipe = Recipe(steps=(), imports=(), **fields)
    assert (export_defaults(recipe).get("opset_version"), newest_ir(recipe)) == (opset, ir)


@pytest.mark.parametrize(("onnx", "bounded"), [("1.11.0", True), ("1.13.0", False), ("1.16.1", False)])
def test_an_old_onnx_gets_a_protobuf_that_it_can_import(onnx, bounded):
    first = ladder("import onnx", versions={"onnx": onnx})[0]
    assert ("protobuf<3.21" in first.requirements.preferred) is bounded


@pytest.mark.parametrize(("runtime", "onnx"), [("1.7.0", "1.9"), ("1.2.0", "1.7"), ("0.5.0", "1.6")])
def test_an_early_onnxruntime_gets_an_onnx_whose_default_opset_it_loads(runtime, onnx):
    first = ladder("import onnx\nonnx.helper.make_model(g)", versions={"onnxruntime": runtime})[0]
    assert extras(first) == {f"onnx<{onnx}"}


@pytest.mark.parametrize(
    ("imports", "runtime", "before"),
    [(("skl2onnx",), "1.4.0", "2020-08-02"), (("skl2onnx",), "1.21.1", None), (("onnx",), "1.4.0", None)],
)
def test_a_converter_for_an_old_onnxruntime_is_of_the_reports_day_at_once(tmp_path, imports, runtime, before):
    recipe = Recipe(steps=(), imports=imports, versions={"onnxruntime": runtime}, date="2020-08-02")
    context = Context(this_host(), tmp_path, tmp_path, Claim(), capturing=True)
    _, first = next(environments(Candidate(recipe, {"onnxruntime": runtime}), context))
    assert first.requirements.before == before
