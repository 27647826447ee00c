"""Everything that the package raises or warns of on purpose. Messages are one line."""


class VoiceDetectError(Exception):
    """The base of every error of this package."""


class InputError(VoiceDetectError, ValueError):
    """An argument, a vector or a text file that cannot be used."""


class OutputError(VoiceDetectError):
    """A result that cannot be written."""


class AudioError(VoiceDetectError):
    """Audio that cannot be decoded or used."""


class NoSpeechError(AudioError):
    """A clip with no speech, or too little for an answer."""


class ModelError(VoiceDetectError):
    """A model that is unknown, corrupt, closed or unfit for the job."""


class DownloadError(ModelError):
    """A model that could not be fetched from its publisher."""


class DeviceError(VoiceDetectError):
    """A device that is absent, not built in, or out of memory."""


class VoicesError(VoiceDetectError):
    """A name or a voices file that cannot be used."""


class CancelledError(VoiceDetectError):
    """The caller cancelled the job."""


class VoiceDetectWarning(UserWarning):
    """The job went on, but the user should know."""
