"""The one family of errors that bad input causes, and the one warning."""


class IsthmusError(Exception):
    """Base of every error that bad input causes. Its text is one line, fit to show to a user."""


class UnsupportedFormatError(IsthmusError):
    """The input is not a kind of file that is read here, or is from a newer format version."""


class DamagedFileError(IsthmusError):
    """The input is of the right kind, but cut short or corrupt."""


class LimitError(IsthmusError):
    """The input is larger than a stated limit."""


class OptionError(IsthmusError, ValueError):
    """An argument is out of range, or cannot be met."""


class ModelError(IsthmusError):
    """A model or table file is unusable, or is not the one that the data needs."""


class IsthmusWarning(UserWarning):
    """The work was done, but something in the input was dropped or changed."""
