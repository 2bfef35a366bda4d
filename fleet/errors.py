"""The errors that users meet. Each message names the cause and the next step."""


class FleetError(Exception):
    """The root of every error that fleet explains; `exit_code` is the command's."""

    exit_code = 2


class InputError(FleetError):
    """Bad usage, input, key or model, or a refusal. Nothing was run."""


class OutageError(FleetError):
    """Something that fleet depends on did not work."""

    exit_code = 3


class HostLost(OutageError):
    """A host or sandbox could not be reached, or could not do what it was told."""

    final = False
    """Whether trying again cannot help."""


class Interrupted(FleetError):
    """The user stopped the work. What was obtained is saved."""

    exit_code = 130
