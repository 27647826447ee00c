"""The filterbanks, as their publishers call them. Each maps [1, samples] to [1, frames, mels]."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def filterbank(
    settings: Mapping[str, str], kind: str, mels: int, *, toolkit: str = "3d-speaker"
) -> nn.Module:
    """The arguments are the publisher's choices; `settings` are those of a user's checkpoint."""
    options = {"n_mels": str(mels), "window": "povey", "scale": "1"}
    if settings.get("toolkit", toolkit) in ("wespeaker", "pyannote"):
        options |= {"window": "hamming", "scale": "32768"}
    front_end = {"kaldi": Kaldi, "speechbrain": SpeechBrain}[settings.get("frontend", kind)]
    return front_end(options | dict(settings))


class Kaldi(nn.Module):
    """torchaudio's, as in 3D-Speaker's `FBank` and pyannote's `compute_fbank`."""

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__()
        self.scale = float(options["scale"])
        self.arguments = {
            "num_mel_bins": int(options["n_mels"]),
            "window_type": options["window"],
            "frame_length": float(options.get("frame_ms", 25)),
            "frame_shift": float(options.get("hop_ms", 10)),
            "preemphasis_coefficient": float(options.get("preemphasis", 0.97)),
            "low_freq": float(options.get("low_hz", 20)),
            "high_freq": float(options.get("high_hz", 8000)),
        }

    def forward(self, waveform: Tensor) -> Tensor:
        from torchaudio.compliance import kaldi

        fbank: Tensor = kaldi.fbank(waveform * self.scale, dither=0, **self.arguments)
        return (fbank - fbank.mean(0))[None]


class SpeechBrain(nn.Module):
    """`compute_features` and `mean_var_norm` of SpeechBrain's speaker models."""

    def __init__(self, options: Mapping[str, str]) -> None:
        from speechbrain.lobes.features import Fbank
        from speechbrain.processing.features import InputNormalization

        super().__init__()
        self.scale = float(options["scale"])
        self.fbank = Fbank(
            n_mels=int(options["n_mels"]),
            n_fft=int(options.get("n_fft", 400)),
            win_length=float(options.get("frame_ms", 25)),
            hop_length=float(options.get("hop_ms", 10)),
            f_min=float(options.get("low_hz", 0)),
            f_max=float(options.get("high_hz", 8000)),
        )
        self.fbank.compute_fbanks.top_db = float(options.get("top_db", 80))
        self.norm = InputNormalization(norm_type="sentence", std_norm=False)

    def forward(self, waveform: Tensor) -> Tensor:
        fbank: Tensor = self.norm(self.fbank(waveform * self.scale), torch.ones(1))
        return fbank
