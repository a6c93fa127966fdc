"""The ways in which a backend cannot be run, a crash that no signal reports, and a wrong setting."""


class Crashed(Exception):
    """Raised in the guest when the backend died in another process, such as a browser's tab."""


class NotRun(Exception):
    """Nothing was learnt about the backend. The message is the reason that people read."""


class OwnFault(NotRun):
    """whichop itself failed."""


class Killed(NotRun):
    """A step was ended from outside, as the kernel does when memory is short."""


class SandboxUnavailable(NotRun):
    """The sandbox cannot start on this host. The message says how to mend it."""


class NotInstallable(NotRun):
    """An environment could not be made."""


class IndexDown(NotInstallable):
    """The package index gave no answer, so a later try may go better."""


class UnknownRelease(NotInstallable):
    """The index answered, and has no such release for this platform."""


class BadShape(NotRun):
    """A shape that the user asked for does not fit the model."""


class UnknownBackend(ValueError):
    """No backend has this name."""


class BadSetting(ValueError):
    """The message names the variable and what it should hold."""
