"""A guest with torch, in which a test's or a benchmark's own modules can be called."""

import dataclasses

from runners import backends
from runners.calls.guest import Guest
from runners.host import this_host
from runners.spec import Access
from workers.scripts.packages import torch_alone


def torch_guest(name, folder, modules, *packages):
    """With the default release of that backend. `modules` is the folder to import from."""
    host, backend = this_host(), backends.find(name)
    needs = backend.requirements(backends.default_version(backend))
    torch = torch_alone(host).packages[0]
    needs = dataclasses.replace(needs, packages=(*needs.packages, torch, *packages))
    return Guest(host, needs, folder, Access(read=(str(modules),)), "site:addsitedir", sitedir=str(modules))
