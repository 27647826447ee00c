class ConvertError(Exception):
    """A checkpoint or a setting that cannot be converted. The message is one line."""
