"""The ways in which a link gives no file."""


class FetchError(Exception):
    """The reporter can fix it. The message is one clause that names the cause."""


class NoSuchFile(FetchError):
    """The site answered that there is no such file."""


class Forbidden(FetchError):
    """The site wants a sign-in."""


class OurLimit(FetchError):
    """Nothing is wrong with the link: it met a limit of ours, or its site is down."""


class SiteDown(OurLimit):
    """Its site did not answer, or asked us to come back later."""


class TooLarge(OurLimit):
    """It met the limit on size, which a maintainer's command may lift."""
