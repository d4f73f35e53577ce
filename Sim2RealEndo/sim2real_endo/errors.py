"""The failures that users are meant to read."""


class UserError(Exception):
    """Something the user can put right. The message names the cause and the remedy in plain sentences."""


class ConsentNeeded(UserError):
    """The work needs a download that the user has not agreed to."""


class Stopped(Exception):
    """The user or the scheduler asked the work to stop."""
