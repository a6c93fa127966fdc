"""`whichop setup`: create the GitHub App and write its settings, or write the Action's workflow."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import secrets
import tempfile
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs

from bot.action import caller
from bot.cli.manifest import Created, NewApp, SetupServer, convert
from bot.errors import BadInput
from bot.github import configuration
from bot.github.errors import GitHubError
from bot.settings import FILE_NAME, Settings, load, read_file
from runners.settings import WebAddress, parse, variable

_LONGEST_NAME = 34  # GitHub's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--action",
        nargs="?",
        const="",
        metavar="OWNER/REPO@COMMIT",
        help=f"create no App, but write {caller.PATH}, which calls that whichop (default: this one)",
    )
    add("--url", help="where GitHub and readers reach `whichop serve`, as https://whichop.example.org")
    add("--organization", help="that will own the App (default: your own account)")
    add("--name", help="of the App, unique on GitHub (default: whichop-ORGANIZATION)")
    add("--api-url", help="for GitHub Enterprise Server: https://HOST/api/v3")
    add("--public", action="store_true", help="let other accounts install it; see WHICHOP_ACCOUNTS")
    add("--shadow", action="store_true", help="run everything and post nothing, until you change the setting")
    add("--port", type=int, default=0, help="of the page on this machine (default: any free one)")
    add("--code", help="finish with the code, or the whole address, that GitHub sent the browser to")
    add("--replace", action="store_true", help="set up a new App or workflow although there is one")
    add("--manifest", action="store_true", help="only print the manifest")
    add("--check", type=Path, metavar="FILE", help=f"only check a {configuration.PATH}")


def main(arguments: argparse.Namespace) -> int:
    if arguments.check:
        return _check(arguments.check)
    if arguments.action is not None:
        return _write_caller(arguments)
    settings = _settings(arguments)
    name = arguments.name or f"whichop-{arguments.organization or secrets.token_hex(3)}"[:_LONGEST_NAME]
    app = NewApp(name, settings.public_url, arguments.organization, arguments.public)
    if arguments.manifest:
        print(json.dumps(app.manifest(), indent=2))
        return 0
    if settings.github_app_id and not arguments.replace:
        raise BadInput(f"the App {settings.github_app_id} is set up already: pass --replace for a new one")
    # GitHub gives the key once, so find out now whether it can be saved.
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        tempfile.TemporaryFile(dir=settings.data_dir).close()
    except OSError as error:
        raise BadInput(
            f"{settings.data_dir} cannot be written ({error.strerror}): set WHICHOP_DATA_DIR"
        ) from None

    created = (
        _by_code(settings, arguments.code) if arguments.code else _by_browser(settings, app, arguments.port)
    )
    print(f"Created {created.slug}. Its settings are in {settings.data_dir / FILE_NAME}.")
    print(f"Start `whichop serve`, and then install the App: {created.install_url}")
    return 0


def _check(path: Path) -> int:
    try:
        mistakes = configuration.parse(path.read_bytes()).mistakes
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from None
    print("\n".join(f"{path}, {mistake}" for mistake in mistakes) or f"{path} has no mistakes.")
    return int(bool(mistakes))


def _write_caller(arguments: argparse.Namespace) -> int:
    named = caller.SOURCE.fullmatch(arguments.action)
    if arguments.action and not named:
        raise BadInput(f"--action takes whichop's own OWNER/REPO@COMMIT, not {arguments.action!r}")
    repository, commit = named.groups() if named else caller.own_source()
    path = Path(caller.PATH)
    if path.exists() and not arguments.replace:
        raise BadInput(f"{path} is there already: pass --replace for a new one")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(caller.text(repository, commit, arguments.shadow))
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}") from None
    print(f"Wrote {path}, which calls {repository}@{commit}. Commit it to the default branch.")
    if repository == caller.UNKNOWN_REPOSITORY or commit == caller.UNKNOWN_COMMIT:
        print("This whichop did not come from GitHub, so first correct its `uses:` line.")
    return 0


def _settings(arguments: argparse.Namespace) -> Settings:
    settings = load()
    if not (arguments.url or settings.public_url):
        raise BadInput("pass --url with the address at which GitHub will reach `whichop serve`")
    return dataclasses.replace(
        settings,
        public_url=parse(WebAddress, "--url", arguments.url or settings.public_url).removesuffix("/webhook"),
        github_api_url=parse(WebAddress, "--api-url", arguments.api_url or settings.github_api_url),
        shadow=arguments.shadow or settings.shadow,
    )


def _by_code(settings: Settings, text: str) -> Created:
    try:
        created = convert(settings, parse_qs(text.partition("?")[2]).get("code", [text])[0].strip())
    except GitHubError as error:
        raise BadInput(f"the code was not accepted ({error}); one works once, within an hour") from None
    _keep(settings, created)
    return created


def _by_browser(settings: Settings, app: NewApp, port: int) -> Created:
    try:
        server = SetupServer(settings, app, port, partial(_keep, settings))
    except (OSError, OverflowError) as error:
        raise BadInput(f"port {port} cannot be used: {error}") from None
    with server:
        print(f"Open this in a browser that is signed in to GitHub:\n\n    {server.address}\n")
        tunnel = f"{server.server_port}:127.0.0.1:{server.server_port}"
        print(f"From another machine, first run: ssh -L {tunnel} THIS-HOST", flush=True)
        server.serve_forever()
    assert server.created
    return server.created


def _write_secret(path: Path, text: str) -> None:
    """Whole or not at all, and for its owner alone."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False, encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def _keep(settings: Settings, created: Created) -> None:
    key_file, path = settings.data_dir / f"app-{created.id}.pem", settings.data_dir / FILE_NAME
    _write_secret(key_file, created.pem)
    values = {
        "github_app_id": created.id,
        "github_private_key_file": key_file,
        "webhook_secret": created.webhook_secret,
        "github_api_url": settings.github_api_url,
        "public_url": settings.public_url,
        "shadow": str(settings.shadow).lower(),
    }
    merged = read_file(path) | {variable(name): str(value) for name, value in values.items()}
    _write_secret(path, "".join(f"{name}={value}\n" for name, value in merged.items()))
