"""The one list of the variables that a runner and its steps are given. All others stay behind."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import fields
from fnmatch import fnmatchcase
from pathlib import Path

from runners.settings import FleetSettings, LocalSettings, read_settings, variable

HIDDEN = variable("hidden_paths")
_MACHINE = """
    PATH HOME USER LOGNAME LANG LC_* TZ TMPDIR XDG_* PYTHON* LD_LIBRARY_PATH OPENBLAS_* ORT_DISABLE_TELEMETRY
    CUDA_* NVIDIA_* UV_* PIP_* PYENV_* NPM_* NODE_* NVM_* VOLTA_* ASDF_* MISE_*
    *_PROXY NETRC SSL_CERT_* SSL_CLIENT_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
"""


def _passed(variables: Mapping[str, str], group: type[LocalSettings], *more: str) -> dict[str, str]:
    needed = (variable("data_dir"), variable("pass_variables"), HIDDEN)
    settings = read_settings(FleetSettings, {name: variables.get(name, "") for name in needed})
    own = [variable(one.name) for one in fields(group) if one.name != "github_api_url"]
    patterns = [one.upper() for one in (*_MACHINE.split(), *own, *more, *settings.pass_variables)]
    wild = [one for one in patterns if set(one) & set("*?[")]  # Each is compiled, at every start.
    kept = {
        name: value
        for name, value in variables.items()
        if name.upper() in patterns or any(fnmatchcase(name.upper(), pattern) for pattern in wild)
    }
    # Where the secrets are is told by variables that are not passed on.
    hidden = [*settings.hidden_paths, *map(str, _secret_places(settings.data_dir, variables))]
    return kept | {HIDDEN: shlex.join(dict.fromkeys(hidden))}


def _secret_places(data: Path, variables: Mapping[str, str]) -> list[Path]:
    """The files are named too, since the data folder may be the cache, which a step must see."""
    database = variables.get(variable("database_url"), "").strip()
    sqlite = [database.partition("sqlite:///")[2].partition("?")[0], str(data / "whichop.sqlite")]
    named = [name + end for name in sqlite if name for end in ("", "-wal", "-shm", "-journal")]
    named += [variables.get(name, "").strip() for name in (variable("github_private_key_file"), "PGPASSFILE")]
    return [data, data / "settings.env", *(Path(name).expanduser().absolute() for name in named if name)]


def for_steps(variables: Mapping[str, str]) -> dict[str, str]:
    """What it takes to install and run backends. Raises BadSetting."""
    return _passed(variables, LocalSettings)


def for_runners(variables: Mapping[str, str]) -> dict[str, str]:
    """And to reach Redis and storage, but not GitHub or the database. Raises BadSetting."""
    return _passed(variables, FleetSettings, "AWS_*")
