"""The front ends' options as GGUF metadata. Aliases are their names in each toolkit."""

from .errors import ConvertError
from .settings import Metadata, Settings
from .weights import Values, Weights

SAMPLE_RATE = 16000
MEL_ALIASES = ("n_mels", "num_mel_bins", "feat_dim")
_WINDOWS = ("povey", "hamming", "hamming_periodic")


def waveform(settings: Settings, *, normalize: bool) -> Metadata:
    return _common(settings, "waveform") | {"frontend.normalize": normalize}


def filterbank(
    settings: Settings, kind: str, n_mels: int, *, window: str = "povey", scale: float = 1.0
) -> Metadata:
    """Kaldi's or SpeechBrain's filterbank. The arguments are the architecture's usual ones."""
    kind = settings.get("frontend", kind, "frontend.kind", choices=["kaldi", "speechbrain"])
    is_kaldi = kind == "kaldi"
    settings.require("n_mels", n_mels, *MEL_ALIASES)
    settings.require("mean_norm", True, "mean_nor", "cmvn", "norm_mean", "mean_var_norm.mean_norm")
    settings.require("variance_norm", False, "norm_var", "mean_var_norm.std_norm")
    length = _samples(settings, "frame_ms", 25.0, "frame_length", "compute_features.win_length")
    shift = _samples(settings, "hop_ms", 10.0, "frame_shift", "compute_features.hop_length")
    if is_kaldi:
        _require_kaldi_defaults(settings)
        n_fft = 1 << (length - 1).bit_length()
    else:
        _require_speechbrain_defaults(settings)
        n_fft = settings.get("n_fft", 400, "compute_features.n_fft")
        if n_fft % 2 or length % 2:  # the frames would be centred differently
            raise ConvertError("SpeechBrain's front end needs an even frame length and n_fft")
        window = "hamming_periodic"
    low = settings.get("low_hz", 20.0 if is_kaldi else 0.0, "low_freq", "compute_features.f_min")
    high = settings.get("high_hz", 8000.0, "high_freq", "compute_features.f_max") or 8000.0
    if not low < high <= SAMPLE_RATE / 2:
        raise ConvertError(f"low_hz {low:g} and high_hz {high:g} are not a band within 8000 Hz")
    if not shift <= length <= n_fft:
        raise ConvertError(f"frames of {length} samples do not fit hop {shift} and n_fft {n_fft}")
    options: Metadata = {
        "n_mels": n_mels,
        "frame_length": length,
        "frame_shift": shift,
        "n_fft": n_fft,
        "window": settings.get("window", window, "window_type", choices=_WINDOWS),
        "scale": settings.get("scale", scale, "frontend.scale"),
        "preemphasis": settings.get("preemphasis", 0.97, "preemphasis_coefficient")
        if is_kaldi
        else 0.0,
        "low_hz": low,
        "high_hz": high,
    }
    if not is_kaldi:
        options["top_db"] = settings.get("top_db", 80.0)
    return _common(settings, kind) | {f"frontend.{key}": value for key, value in options.items()}


def stored_filterbank(
    weights: Weights,
    settings: Settings,
    kind: str,
    *,
    window: Values,
    mels: Values,
    shift: int,
    preemphasis: float,
) -> Metadata:
    """A filterbank whose window and mel weights [n_mels, n_fft / 2 + 1] are in the checkpoint."""
    n_fft = 2 * (mels.shape[1] - 1)
    if not (16 <= shift <= len(window) <= n_fft and 0 <= preemphasis <= 1):
        raise ConvertError(
            f"frames of {len(window)} samples, hop {shift}, n_fft {n_fft} and "
            f"pre-emphasis {preemphasis:g} do not make a filterbank"
        )
    weights.put("frontend.window", window)
    weights.put("frontend.mels", mels)
    return _common(settings, kind) | {
        "frontend.n_mels": len(mels),
        "frontend.frame_length": len(window),
        "frontend.frame_shift": shift,
        "frontend.n_fft": n_fft,
        "frontend.preemphasis": preemphasis,
    }


def _common(settings: Settings, kind: str) -> Metadata:
    settings.require("sample_rate", SAMPLE_RATE, "sample_rate", "sampling_rate", "resample_rate")
    return {"frontend.kind": kind, "frontend.sample_rate": SAMPLE_RATE}


def _samples(settings: Settings, key: str, default: float, *aliases: str) -> int:
    milliseconds = settings.get(key, default, *aliases)
    samples = milliseconds * SAMPLE_RATE / 1000
    if not (1 <= samples <= 1024 and samples.is_integer()):
        raise ConvertError(f"{key} {milliseconds:g} is not a whole number of samples, 1 to 1024")
    return int(samples)


def _require_kaldi_defaults(settings: Settings) -> None:
    settings.require("features", "fbank", "dataset_args.frontend")
    settings.require("use_energy", False)
    settings.require("snip_edges", True)
    settings.require("round_to_power_of_two", True)
    settings.require("fbank_centering_span", 0.0)


def _require_speechbrain_defaults(settings: Settings) -> None:
    if settings.find("mean_var_norm.class") and not (
        settings.find("mean_var_norm.norm_type") and settings.find("mean_var_norm.std_norm")
    ):  # left out, they default to global statistics and to dividing by the deviation
        raise ConvertError("mean_var_norm must have norm_type: sentence and std_norm: False")
    settings.require("features", "Fbank", "compute_features.class")
    settings.require("norm_type", "sentence", "mean_var_norm.norm_type")
    settings.require("filter_shape", "triangular", "compute_features.filter_shape")
    settings.require("deltas", False, "compute_features.deltas")
    settings.require("context", False, "compute_features.context")
    settings.require("learned_filters", False, "compute_features.requires_grad")
