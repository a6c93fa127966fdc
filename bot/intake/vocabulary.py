"""What all the backends together declare about the reports that are written of them."""

from __future__ import annotations

import re

from runners import backends

_ALL = [backend.mentions for backend in backends.every()]

ERROR_LINE = "|".join(dict.fromkeys(one.error_line for one in _ALL if one.error_line))
HEADINGS = "|".join(dict.fromkeys(one.headings for one in _ALL if one.headings))
IMPORTS = {name: line for one in _ALL for name, line in one.imports.items()}
SPELLINGS = {package: pattern for one in _ALL for package, pattern in one.spellings.items()}
# As OWNER/NAME. A link to one of these is to the backend's source, and not to the reporter's case.
REPOSITORIES = "|".join(
    re.escape("/".join(one.compare_url.split("/")[3:5])) for one in backends.every() if one.compare_url
)
