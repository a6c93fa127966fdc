"""A guest with torch, in which a test's or a benchmark's own modules can be called."""

import dataclasses

from runners import backends
from runners.calls.guest import Guest
from runners.host import this_host
from runners.spec import Access
from tests.support.tools import pypi
from workers.scripts.packages import torch_alone
from workers.torch.program import ONE_THREAD


def for_op_db():
    """The folder of a package that `torch.testing._internal` imports."""
    return pypi("expecttest==0.3.0").parent


def torch_guest(name, folder, *modules, packages=(), source=""):
    """With that backend's default release. It imports from the folders `modules`, and first runs `source`."""
    host, backend, read = this_host(), backends.find(name), tuple(map(str, modules))
    needs = backend.requirements(backends.default_version(backend))
    needs = dataclasses.replace(needs, packages=(*needs.packages, torch_alone(host).packages[0], *packages))
    access = Access(read=read, variables=ONE_THREAD)
    source = f"import sys; sys.path += {read!r}\n{source}"
    return Guest(host, needs, folder, access, "runners.guest.trial:script", source=source)
