"""Each kind of link gives its file, or the reason why not."""

import json
from urllib.parse import quote

import pytest

from bot import intake
from bot.fetch.sites import remotes_of
from tests.support.sites import redirect

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
PAGE = b"<!DOCTYPE html><html><body>%s</body></html>"
DRIVE = "drive.usercontent.google.com/download?id=1aaaaaaaaaaaaaaa&export=download"
DRIVE_LINK = "The model: https://drive.google.com/file/d/1aaaaaaaaaaaaaaa/view?usp=sharing"


def hub(sites, id, files, revision="main"):
    siblings = [{"rfilename": path, "size": len(data)} for path, data in files.items()]
    listing = json.dumps({"sha": "c0ffee", "siblings": siblings}).encode()
    place = id if id.startswith("datasets/") else f"models/{id}"
    sites.pages[f"huggingface.co/api/{place}/revision/{quote(revision, safe='')}?blobs=true"] = listing
    sites.pages |= {f"huggingface.co/{id}/resolve/c0ffee/{path}": data for path, data in files.items()}


def repository(sites, files, revision="HEAD"):
    tree = json.dumps({"tree": [{"path": path, "type": "blob"} for path in files]}).encode()
    sites.pages[f"api.github.com/repos/ann/demo/git/trees/{quote(revision, safe='')}?recursive=1"] = tree
    sites.pages |= {
        f"raw.githubusercontent.com/ann/demo/{revision}/{path}": data for path, data in files.items()
    }


@pytest.mark.parametrize(
    ("link", "served_at"),
    [
        ("https://files.example.org/a/net.onnx", "files.example.org/a/net.onnx"),
        (
            "https://github.com/ann/demo/blob/dev/x/net.onnx?raw=1",
            "raw.githubusercontent.com/ann/demo/dev/x/net.onnx",
        ),
        (
            "https://github.com/ann/demo/raw/refs/heads/a/net.onnx",
            "raw.githubusercontent.com/ann/demo/refs/heads/a/net.onnx",
        ),
        (
            "https://raw.githubusercontent.com/ann/demo/v1/net.onnx",
            "raw.githubusercontent.com/ann/demo/v1/net.onnx",
        ),
        (
            "https://huggingface.co/ann/demo/blob/main/net.onnx",
            "huggingface.co/ann/demo/resolve/main/net.onnx",
        ),
        (
            "https://hf.co/ann/demo/resolve/v2/net.onnx?download=true",
            "huggingface.co/ann/demo/resolve/v2/net.onnx",
        ),
        ("https://www.dropbox.com/s/k/net.onnx?dl=0", "www.dropbox.com/s/k/net.onnx?dl=1&"),
        (
            "https://www.dropbox.com/scl/fi/k/net.onnx?rlkey=z&dl=0",
            "www.dropbox.com/scl/fi/k/net.onnx?dl=1&rlkey=z",
        ),
        (
            "https://git.example.org/ann/demo/-/blob/main/net.onnx",
            "git.example.org/ann/demo/-/raw/main/net.onnx",
        ),
        ("https://netron.app/?url=https://files.example.org/net.onnx", "files.example.org/net.onnx"),
        ("`curl -L https://files.example.org/get?id=7 -o net.onnx`", "files.example.org/get?id=7"),
        ("`wget -O net.onnx https://files.example.org/other.onnx`", "files.example.org/other.onnx"),
    ],
)
def test_link_gives_its_file(sites, fetch, model, link, served_at):
    sites.pages[served_at] = model()
    assert fetch(f"It fails with {link}")[0] == {"net.onnx": model()}


@pytest.mark.parametrize(
    "path", ["user-attachments/files/12", "ann/demo/files/12", "ann/demo/releases/download/v1"]
)
def test_attachments_and_releases_follow_their_signed_redirect(sites, fetch, model, path):
    sites.pages[f"github.com/{path}/net.onnx.txt"] = redirect("https://objects.githubusercontent.com/1?sig=2")
    sites.pages["objects.githubusercontent.com/1?sig=2"] = model()
    assert fetch(f"[net.onnx.txt](https://github.com/{path}/net.onnx.txt)")[0] == {"net.onnx.txt": model()}


def test_lfs_pointer_is_followed_on_github_and_named_elsewhere(sites, fetch, model):
    sites.pages["raw.githubusercontent.com/ann/demo/main/net.onnx"] = POINTER
    sites.pages["media.githubusercontent.com/media/ann/demo/main/net.onnx"] = model()
    sites.pages["files.example.org/b.onnx"] = POINTER
    files, found = fetch("https://github.com/ann/demo/blob/main/net.onnx https://files.example.org/b.onnx")
    assert files == {"net.onnx": model()}
    assert "`b.onnx` gives a Git LFS pointer" in found.failures[0].reason


def test_repository_gives_the_file_that_the_prose_names(sites, fetch, model):
    repository(
        sites, {"big.onnx": model("big"), "cut/small.onnx": model(), "cut/in.npz": b"x", "app.py": b"x"}
    )
    files, _ = fetch("It is in https://github.com/ann/demo. The one you want is small.onnx, ignore big.onnx.")
    assert files == {"cut/small.onnx": model(), "cut/in.npz": b"x"}


def test_repository_without_a_model_gives_its_scripts(sites, fetch):
    repository(sites, {"case/make.py": b"import onnx\n", "setup.py": b"x"}, "dev")
    assert list(fetch("A repro: https://github.com/ann/demo/tree/dev/case")[0]) == ["case/make.py"]


@pytest.mark.parametrize("site", ["github.com", "huggingface.co"])
@pytest.mark.parametrize("folder", ["", "/case"])
def test_a_branch_may_have_slashes_in_its_name(sites, fetch, model, site, folder):
    files = {"case/net.onnx": model(), "other.onnx": model("other")}
    repository(sites, files, "ann/fix/pad")
    hub(sites, "ann/demo", files, "ann/fix/pad")
    fetched, _ = fetch(f"The model is in https://{site}/ann/demo/tree/ann/fix/pad{folder}")
    assert fetched == ({"case/net.onnx": model()} if folder else files)


def test_repository_is_still_tried_when_github_will_not_list_it(sites, fetch, model):
    repository(sites, {"net.onnx": model()})
    sites.pages["api.github.com/repos/ann/demo/git/trees/HEAD?recursive=1"] = (
        403,
        {"X-RateLimit-Remaining": 0},
        b"",
    )
    assert list(fetch("net.onnx is in https://github.com/ann/demo")[0]) == ["net.onnx"]


def test_many_models_are_not_guessed_among(sites, fetch, model):
    repository(sites, {f"m{n}.onnx": model() for n in range(6)})
    files, found = fetch("The model is in https://github.com/ann/demo")
    assert not files
    assert "holds 6 models" in found.failures[0].reason


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (["net.onnx", *(f"in{n}.npy" for n in range(9))], "at most 8, which leaves out `in0.npy`"),
        (["net.onnx", *(f"repro{n}.py" for n in range(9))], "at most 8, which leaves out `repro0.py`"),
        (
            [f"{n}/net.onnx" for n in range(5)],
            "at most 4 models of a repository are fetched, which leaves out `4/",
        ),
        (["make.py", *(f"m{n}.onnx" for n in range(5))], "holds 5 models, more than the 4"),
    ],
)
def test_a_repositorys_files_past_a_limit_are_named(sites, fetch, model, files, reason):
    repository(sites, dict.fromkeys(files, model()))
    fetched, found = fetch("net.onnx is in https://github.com/ann/demo")
    [failure] = found.failures
    assert (files[0] in fetched, failure.ours, reason in failure.reason) == (True, True, True)


def test_a_gists_files_past_the_limit_are_named(sites, fetch):
    files = {f"{n}.py": {"raw_url": "https://gist.githubusercontent.com/a.py"} for n in range(17)}
    sites.pages["api.github.com/gists/abc123"] = json.dumps({"files": files}).encode()
    sites.pages["gist.githubusercontent.com/a.py"] = b"import onnx\n"
    fetched, found = fetch("Repro: https://gist.github.com/ann/abc123")
    assert (len(fetched), [(one.reason, one.ours) for one in found.failures]) == (
        16,
        [("at most 16 files of a gist are fetched, which leaves out `16.py`", True)],
    )


def test_hub_models_past_the_limit_are_named(sites, fetch):
    for number in range(4):
        hub(sites, f"ann/m{number}", {"config.json": b"{}"})
    calls = "".join(f"AutoModel.from_pretrained('ann/m{number}')\n" for number in range(4))
    _, found = fetch(f"```python\nfrom transformers import AutoModel\n{calls}```")
    [failure] = found.failures
    assert (len(found.hub_models), failure.url, failure.ours) == (3, "https://huggingface.co/ann/m3", True)
    assert "first 3" in failure.reason


def test_gist(sites, fetch):
    listing = {
        "files": {"make.py": {"raw_url": "https://gist.githubusercontent.com/ann/abc123/raw/1/make.py"}}
    }
    sites.pages["api.github.com/gists/abc123"] = json.dumps(listing).encode()
    sites.pages["gist.githubusercontent.com/ann/abc123/raw/1/make.py"] = b"import onnx\n"
    assert fetch("Repro: https://gist.github.com/ann/abc123#file-make-py")[0] == {"make.py": b"import onnx\n"}


def test_hub_folder_gives_the_model_and_its_external_data_at_one_commit(sites, fetch, model):
    onnx = {"onnx/model.onnx": model(location="model.onnx_data"), "onnx/model.onnx_data": b"weights"}
    hub(sites, "ann/demo", onnx | {"onnx/model_fp16.onnx": model(), "old/model.onnx": model()}, "v2")
    assert fetch("The model: https://huggingface.co/ann/demo/tree/v2/onnx")[0] == onnx


@pytest.mark.parametrize(
    ("options", "file"),
    [("", "model_quantized.onnx"), ("dtype: 'q4'", "model_q4.onnx"), ("device: 'webgpu'", "model.onnx")],
)
def test_transformers_js_dtype_picks_the_file(sites, fetch, model, options, file):
    hub(sites, "ann/demo", {f"onnx/model{end}.onnx": model() for end in ("", "_q4", "_q4f16", "_quantized")})
    code = f"const p = await pipeline('feature-extraction', 'ann/demo', {{ {options} }});"
    assert list(fetch(f"```js\n{code}\n```")[0]) == [f"onnx/{file}"]


def test_model_that_a_script_names_is_fetched_with_one_copy_of_its_weights(sites, fetch, tmp_path):
    kept = {"config.json": b"{}", "vocab.txt": b"a", "model.safetensors": b"weights"}
    hub(sites, "ann/demo", kept | {"pytorch_model.bin": b"again", "onnx/model.onnx": b"x", "README.md": b"x"})
    _, found = fetch(
        "```\nfrom transformers import AutoModel\nname = 'ann/demo'\nAutoModel.from_pretrained(name)\n```"
    )
    folder = tmp_path / "job" / found.hub_models["ann/demo"]
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == kept


def test_private_hub_repository(sites, fetch):
    sites.pages["huggingface.co/api/models/ann/demo/revision/main?blobs=true"] = 401, {}, b""
    _, found = fetch("The model is at https://huggingface.co/ann/demo")
    assert found.failures[0].reason == "the Hugging Face repository `ann/demo` is private, gated or gone"


def test_drive_confirms_a_large_file_and_names_it_as_the_report_does(sites, fetch, model):
    sites.pages[DRIVE] = (
        PAGE % b'<input type="hidden" name="id" value="1"><input type="hidden" name="confirm" value="t">'
    )
    sites.pages["drive.usercontent.google.com/download?id=1&confirm=t"] = model()
    assert fetch(f"tracker.onnx fails. {DRIVE_LINK}")[0] == {"tracker.onnx": model()}


def test_drive_folder(sites, fetch, model):
    entry = b'<a href="https://drive.google.com/file/d/1aaaaaaaaaaaaaaa/view">'
    entry += b'<div class="flip-entry-title">n.onnx</div>'
    sites.pages["drive.google.com/embeddedfolderview?id=1ffffffffffff"] = PAGE % entry
    sites.pages[DRIVE] = model()
    assert fetch("https://drive.google.com/drive/folders/1ffffffffffff")[0] == {"n.onnx": model()}


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        (redirect("https://accounts.google.com/ServiceLogin"), "the Drive link needs a sign-in"),
        (PAGE % b"You need access", "the Drive link needs a sign-in"),
        (PAGE % b"Too many users have viewed", "the Drive link has used up its download quota"),
        ((404, {}, b""), "the Drive link is gone or private"),
        (b"", "the Drive link gives an empty file"),
    ],
)
def test_drive_refusals(sites, fetch, page, reason):
    sites.pages[DRIVE] = page
    files, found = fetch(DRIVE_LINK)
    assert not files
    assert [(failure.reason, failure.ours) for failure in found.failures] == [(reason, False)]


def test_page_posing_as_a_model(sites, fetch):
    sites.pages["files.example.org/net.onnx"] = PAGE % b"Download"
    assert "gives a web page" in fetch("https://files.example.org/net.onnx")[1].failures[0].reason


def test_a_script_gets_its_file_from_a_data_sets_repository(sites, fetch, model):
    hub(sites, "datasets/ann/cases", {"pad.onnx": model(), "other.onnx": model()})
    call = "hf_hub_download('ann/cases', 'pad.onnx', repo_type='dataset')"
    _, found = fetch(f"```python\nfrom huggingface_hub import hf_hub_download\n{call}\n```")
    assert (list(found.hub_models), found.failures) == (["datasets/ann/cases"], ())


@pytest.mark.parametrize(
    ("written", "query"),
    [
        ("https://example.org/net.onnx?expires=1&amp;signature=2", "?expires=1&signature=2"),
        ("https://drive.google.com/uc?export=download&amp;id=1AbCdEfGhIjKlMnOp", "?id=1AbCdEfGhIjKlMnOp&"),
    ],
)
def test_a_link_copied_from_html_gets_its_ampersands_back(written, query):
    report = intake.read(f'This model crashes onnxruntime: <a href="{written}">net.onnx</a>')
    (remote,) = remotes_of(report.links[0], report, downloader=None, left_out=pytest.fail)
    assert query in remote.url
