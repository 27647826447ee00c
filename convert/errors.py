class ConvertError(Exception):
    """A checkpoint or a setting that cannot be converted. The message is one line."""

    def __init__(self, message: object) -> None:
        super().__init__(" ".join(str(message).split()))
