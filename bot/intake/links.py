"""Tell the links that hold a model, inputs or a script from those to pictures, manuals and other issues."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from bot.intake import vocabulary
from bot.intake.blocks import Block
from bot.intake.report import Link, LinkKind
from bot.intake.wording import Clause, corrected_posts

_MODEL = r"onnx|ort|mlmodel|mlpackage|onnxtxt"
_DATA = r"onnx[_.]data(?:_\d+)?|data|npy|npz|pb|pkl|pickle|pt|pth|pt2|safetensors"
_ARCHIVE = r"zip|tar|tgz|gz|bz2|xz|7z|rar"
MODEL_FILE = re.compile(
    rf"(?<![\w.+-])(\w[\w.+-]{{0,120}}?\.(?:{_MODEL}))(?:\.txt)?(?![A-Za-z0-9_(]|\.\w)", re.A
)
_MODULE = re.compile(r"(^|\.)(torch|ai|frontend|microsoft|keras|contrib)\.onnx$")
_IS_MODEL = re.compile(rf"\.({_MODEL})(\.(txt|log|zip|gz))?$", re.I)
_IS_DATA = re.compile(rf"\.({_DATA})(\.(txt|log))?$", re.I)
_IS_ARCHIVE = re.compile(rf"\.({_ARCHIVE})$", re.I)
_IS_SCRIPT = re.compile(r"\.(py|ipynb)(\.txt)?$", re.I)
_IS_PICTURE = re.compile(
    r"\.(png|jpe?g|gif|svg|webp|bmp|mp4|mov|webm|pdf|html?|md|whl|exe|nupkg|m?js|wasm)$", re.I
)
_EVIDENCE = re.compile(
    r"(?<![a-z])(logs?|traces?|traceback|stack ?trace|stderr|stdout|profil(e|ing)|screenshots?|images?"
    r"|pictures?|video|recording|dump|console|tombstone)(?![a-z])|日志|ログ",
    re.I,
)
_MATERIAL = re.compile(
    r"model|repro|script|input|onnx|weights|code|notebook|\bcase|模型|モデル|모델|модел", re.I
)
_OFFERS = re.compile(
    r"repro|minimal|upload|\bput\b|pushed|can find|download|\bclone\b|test ?case|\bmodel\W{0,6}$|模型|复现"
    r"|モデル|再現"
    r"|\b(model|onnx|file|everything|weights|it)s? (is|are) (\w+ )?(here|at|in|under|on|available)\b",
    re.I,
)
# The end of the words before an address.
_THE_MODEL = re.compile(
    r"(?i)(\b(model|onnx)( file| link)?( (is|are|can be)( \w+){0,2} (here|at|from)|( is)?:)"
    r"|\b(download|uploaded|put|here is|link to) (\w+ ){0,2}model( file)?( here| from| to| at)?"
    r"|\[(\w+ ){0,2}model)(\W{0,4}(here|link))?\W{0,8}$"
)
_MANUAL = re.compile(r"(?i)\b(docs?|wiki|blog|tutorials?|examples|issues|questions)\b")
_ADDRESS = re.compile(r"https?://[^\s<>\"`\\|\u2018-\u201f\u2026\u3000-\u303f\uff00-\uffef]{1,2000}", re.I)
_NO_SCHEME = re.compile(r"(?<!\S)(?=(www\.)?(huggingface\.co|github\.com|drive\.google\.com|dropbox\.com)/)")
_BRACKETED = re.compile(r"\]\(<https?://[^<>\n]{1,2000}>")
_DRIVE_ID = re.compile(r"(\bgdown (?:--id )?)[\"']?([\w-]{25,60})[\"']?(?!\S)", re.A)
_DOWNLOADS = re.compile(r"\b(wget|curl|gdown|Invoke-WebRequest|iwr|urlretrieve|download\w*)\b", re.I)
_SAVED_AS = re.compile(
    r"(?:curl\b.*? (?:-[a-zA-Z]*o|--output)|(?:wget|gdown)\b.*? (?:-[a-z]*O|--output-document)"
    r"|-OutFile)[ =]+[\"']?([\w./-]+\.\w+)"
)
_RUNTIMES = re.compile(
    rf"/(({vocabulary.REPOSITORIES}|microsoft/onnx)[^/]*|onnx/(?!models)[^/]+|pytorch/[^/]+"
    r"|(huggingface|xenova)/(transformers|optimum)[^/]*)(/|$)",
    re.I,
)
_PACKAGE_HOSTS = re.compile(
    r"(^|\.)(pypi\.org|pythonhosted\.org|nuget\.org|npmjs\.(com|org)|nvidia\.com|anaconda\.\w+)$"
)
_SHARE_HOSTS = re.compile(
    r"(^|\.)(dropbox\.com|1drv\.ms|onedrive\.live\.com|sharepoint\.com|mega\.nz|pan\.baidu\.com|we\.tl"
    r"|wetransfer\.com"
    r"|box\.com|mediafire\.com|disk\.yandex\.\w+|gofile\.io)$"
)
# The address of a file whose name it hides, as on Nextcloud, Seafile and Figshare.
_SERVES_FILE = re.compile(r"\w/download/?\?|/ndownloader/|[?&](dl|download|raw)=(1|true)\b")
_HUB_PAGES = {"docs", "blog", "papers", "collections", "learn", "settings", "tasks", "models", "posts", "api"}
_THEIR_MACHINE = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|(10|192\.168)\.[\d.]+|::1")
# Names only help to choose among a report's models, so a few are enough.
_MOST_NAMES = 16


class _Mention(NamedTuple):
    url: str
    label: str
    line: str  # the text around it, without addresses
    block: Block


def links_of(blocks: Sequence[Block]) -> tuple[Link, ...]:
    found = [(link, mention) for block in blocks for mention in _mentions(block) if (link := _link(mention))]
    # What the reporter gives comes before what others suggest, and what they correct before that.
    corrections = corrected_posts(blocks)
    found.sort(
        key=lambda pair: (
            not pair[1].block.by_reporter,
            -pair[1].block.post if pair[1].block.post in corrections else 0,
        )
    )
    if found and found[0][1].block.post in corrections:
        post = found[0][1].block.post
        replaced = {_role(link) for link, mention in found if mention.block.post == post}
        found = [(link, m) for link, m in found if m.block.post >= post or _role(link) not in replaced]
    has_model = any(_role(link) == "model" and link.kind not in ("repository", "hub") for link, _ in found)
    links: dict[str, Link] = {}
    for link, mention in found:
        if not (has_model and link.kind in ("repository", "hub") and "repro" not in mention.line.lower()):
            links.setdefault(link.url, link)
    return tuple(links.values())


def named_files(blocks: Sequence[Block], clauses: Sequence[Clause], title: str) -> tuple[str, ...]:
    """The models that the text names: first those that are said to fail, last those that are said to work."""
    text = _ADDRESS.sub(" ", "\n".join([title, *(block.text for block in blocks if block.by_reporter)]))
    names = Counter(name for name in MODEL_FILE.findall(text) if not _MODULE.search(name))
    said = [(name, clause.sense) for clause in clauses for name in MODEL_FILE.findall(clause.text)]
    failing, working = ({name for name, sense in said if sense == wanted} for wanted in ("fails", "works"))
    ranked = sorted(names, key=lambda name: (name not in failing, name in working, -names[name]))
    return tuple(ranked[:_MOST_NAMES])


def _role(link: Link) -> str:
    name = link.name or ""
    return "script" if _IS_SCRIPT.search(name) else "data" if _IS_DATA.search(name) else "model"


def _spelled_out(block: Block) -> str:
    """Its text, with each address as a browser would be given it."""
    text = _DRIVE_ID.sub(r"\1https://drive.google.com/uc?id=\2", block.text.replace("\\\n", " "))
    if block.kind != "prose":
        return text
    text = _BRACKETED.sub(lambda found: found[0].replace(" ", "%20"), text.replace("\\_", "_"))
    return _NO_SCHEME.sub("https://", text)


def _mentions(block: Block) -> Iterator[_Mention]:
    text = _spelled_out(block)
    for address in _ADDRESS.finditer(text):
        before = text[max(0, address.start() - 200) : address.start()]
        if re.search(r"!\[[^\[\]]*\]\(<?$|<(img|video|script)\b[^<>]*$", before):
            continue
        label = re.search(r"\[([^\[\]]*)\](\(<?|: *<?)$", before)
        url = _trimmed(
            address[0], quoted=before.endswith("'"), enclosed=before.endswith(("(", "<", '"', "'"))
        )
        after = text[address.start() + len(url) :][:200].partition("\n")[0]
        line = before.rpartition("\n")[2]
        # A link on a line of its own is described by the line before.
        line = (block.lead[-100:] + " " + before if len(line) < 4 else line) + "\0" + after
        yield _Mention(
            _inner(url), label[1] if label else "", _ADDRESS.sub(" ", line.replace("\0", " \0")), block
        )


def _trimmed(url: str, *, quoted: bool, enclosed: bool) -> str:
    """Without the markup and punctuation that follow it."""
    url = url.partition("'")[0] if quoted else url
    depth = 0
    for index, character in enumerate(url):
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            url = url[:index]
            break
    # Chinese and Japanese put no space after an address, though a file's name may be in either.
    if not enclosed and not re.search(r"[^ -~][^/]*\.\w{1,8}$", url, re.A):
        url = re.sub(r"[^ -~].*", "", url)
    return url.rstrip(".,;:!?*_~'")


def _inner(url: str) -> str:
    """The model's own address, out of a viewer's."""
    shown = re.match(r"https?://netron\.app/?\?url=(http[^&]+)", url)
    return unquote(shown[1]) if shown and "%3A" in shown[1][:8].upper() else shown[1] if shown else url


def _link(mention: _Mention) -> Link | None:
    try:
        parts = urlsplit(mention.url)
        host = (parts.hostname or "").removeprefix("www.")
    except ValueError:
        return None
    block, downloaded = mention.block, _DOWNLOADS.search(mention.line)
    if not host or re.search(r"[{}$]|\.\.\.", mention.url) or _PACKAGE_HOSTS.search(host):
        return None
    if _THEIR_MACHINE.fullmatch(host) and block.kind not in ("prose", "heading") and not downloaded:
        return None
    saved = _SAVED_AS.search(mention.line)
    saved_as = saved[1].rpartition("/")[2] if saved else None
    name = unquote(parts.path.rpartition("/")[2])
    if not re.search(r"\.\w{1,12}$", name):
        labelled = re.fullmatch(r"[`*]*([\w. +-]+\.\w{1,12})[`*]*", mention.label)
        queried = [
            value for values in parse_qs(parts.query).values() for value in values if _IS_MODEL.search(value)
        ]
        name = labelled[1] if labelled else queried[0].rpartition("/")[2] if queried else ""
    kind = _place(host, parts, mention) or (
        "file" if _wanted(saved_as or name, host, parts, mention) else None
    )
    if kind is None or (kind != "file" and (block.kind == "log" or _IS_PICTURE.search(name))):
        return None
    if kind in ("repository", "hub"):
        name = ""
    return Link(url=mention.url, kind=kind, name=name or None, saved_as=saved_as)


def _place(host: str, parts: SplitResult, mention: _Mention) -> LinkKind | None:
    """The kind of an address that does not name its file."""
    steps = [step for step in parts.path.split("/") if step]
    near = re.split(r"[.;。] ", mention.line.partition("\0")[0])[-1]
    described = mention.label or near
    evidence = _EVIDENCE.search(described) and not re.search(r"(?i)model|repro|script|onnx", described[-60:])
    if host in ("drive.google.com", "drive.usercontent.google.com", "colab.research.google.com") or (
        host == "docs.google.com" and steps == ["uc"]
    ):
        return None if evidence or steps[:1] == ["github"] else "drive"
    if host == "gist.github.com" and "raw" not in steps:
        return "gist" if steps and not evidence else None
    if _SHARE_HOSTS.search(host):
        return "share" if steps and not evidence else None
    offered = (
        _OFFERS.search(near)
        or _OFFERS.search(mention.label + mention.block.section)
        or MODEL_FILE.search(_ADDRESS.sub(" ", mention.block.text[:2000]))
    )
    if (
        len(steps) < 2
        or steps[2:3] not in ([], ["tree"])
        or re.match(r"expected|additional|triage", mention.block.section)
    ):
        return None
    if host in ("huggingface.co", "hf.co") and steps[0] not in {*_HUB_PAGES, "spaces", "datasets"}:
        return "hub" if offered or _MATERIAL.search(mention.line + parts.path) else None
    if host == "github.com" and steps[0] not in ("user-attachments", "orgs", "users") and not parts.fragment:
        ours = _RUNTIMES.match(parts.path.removesuffix(".git")) or "pip install" in mention.line
        return "repository" if offered and not ours else None
    return None


def _is_offered_as_the_model(host: str, parts: SplitResult, mention: _Mention) -> bool:
    """On a site that whichop does not know, only the sentence can tell."""
    known = re.search(r"(^|\.)(github\.com|huggingface\.co|hf\.co|arxiv\.org)$", host)
    is_page = not parts.path.strip("/") or parts.fragment or _MANUAL.search(f"{host}{parts.path}")
    if known or is_page or mention.block.kind != "prose" or not mention.block.by_reporter:
        return False
    return bool(_THE_MODEL.search(mention.line.partition("\0")[0]))


def _wanted(name: str, host: str, parts: SplitResult, mention: _Mention) -> bool:
    if _IS_MODEL.search(name):
        return True
    if mention.block.kind == "log" or _IS_PICTURE.search(name):
        return False
    attached = (
        bool(re.match(r"/(user-attachments|[^/]+/[^/]+)/files/\d+/", parts.path)) and host == "github.com"
    )
    evidence = _EVIDENCE.search(name) and not _MATERIAL.search(name)
    if attached:
        if name.lower().endswith((".txt", ".log")) and not (_IS_DATA.search(name) or _IS_SCRIPT.search(name)):
            return bool(_MATERIAL.search(name)) and not _EVIDENCE.search(name)
        return not evidence
    if (
        _RUNTIMES.match(parts.path)
        or re.search(r"/archive/", parts.path)
        or re.match(r"\w+-(linux|win|osx)-", name)  # a release for one platform
    ):
        return bool(_IS_DATA.search(name))
    if _IS_SCRIPT.search(name):
        cited = parts.fragment.startswith("L") or not mention.block.by_reporter
        described = mention.line + mention.label + name
        return not cited and bool(
            re.search(r"(?i)repro|\bscript|\brun|notebook|colab|wget|curl|bug|复现", described)
        )
    if _IS_DATA.search(name) or _IS_ARCHIVE.search(name):
        return not evidence and "pip install" not in mention.line
    if re.search(r"\b(wget|curl|gdown)\b", mention.line):
        return not name.endswith(".sh") and not re.search(r"\| *(ba)?sh|-X ?POST| -d ", mention.line)
    if _SERVES_FILE.search(f"{parts.path}?{parts.query}"):
        return bool(re.search(r"(?i)\bmodel|模型|モデル|모델|модел", mention.line + mention.label))
    if _is_offered_as_the_model(host, parts, mention):
        return True
    return name.endswith((".json", ".bin")) and bool(re.search(r"(?i)input|feed", mention.line + name))
