"""Speaker embedding, verification, identification and diarization on ggml.

Each name's module is imported at its first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

_MODULES = {
    "analysis": ["Analysis", "Analyzer", "Estimate", "analyze"],
    "audio": ["Audio", "Clip"],
    "diarization.diarizer": ["Diarizer", "diarize"],
    "diarization.naming": ["link_speakers", "name_speakers"],
    "diarization.result": ["Diarization", "Speaker", "Turn"],
    "errors": [
        "AudioError",
        "CancelledError",
        "DeviceError",
        "DownloadError",
        "InputError",
        "ModelError",
        "NoSpeechError",
        "OutputError",
        "VoiceDetectError",
        "VoiceDetectWarning",
        "VoicesError",
    ],
    "evaluation.calibrating": ["calibrate", "fit_plda"],
    "evaluation.diarization": [
        "DiarizationErrors",
        "DiarizationReport",
        "evaluate_diarization",
        "score_turns",
    ],
    "evaluation.metrics": ["error_rates"],
    "evaluation.rttm": ["read_rttm", "read_uem"],
    "evaluation.verification": ["evaluate_verification"],
    "networks.embeddings": ["Embeddings"],
    "networks.encoder": ["Encoder", "embed"],
    "networks.segmenter": ["Region", "Segmentation", "Segmenter", "vad"],
    "networks.spoof": ["SpoofDetector", "SpoofScore", "spoof"],
    "networks.stages": ["dump"],
    "output.formats": ["render", "save"],
    "output.readback": ["speaker_samples"],
    "scoring.calibration": ["Calibration"],
    "scoring.cohort": ["Cohort"],
    "scoring.logistic": ["Logistic"],
    "scoring.plda": ["Plda"],
    "scoring.scorer": ["Scorer"],
    "scoring.vectors": ["average", "cosine", "normalize"],
    "scoring.voiceprint": ["Voiceprint"],
    "store.checkpoints": ["Conversion", "TensorInfo", "convert_checkpoint", "inspect_checkpoint"],
    "store.manage": [
        "ModelInfo",
        "add_models",
        "list_models",
        "model_info",
        "pull_models",
        "remove_models",
    ],
    "transcripts.attribution": ["assign_speakers"],
    "transcripts.reading": ["read_transcript"],
    "transcripts.transcript": ["Cue", "Transcript", "Word"],
    "verification": ["Verification", "Verifier", "verify"],
    "voices.registry": ["Identification", "Registry"],
    "voices.roster": ["Roster"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from .analysis import Analysis as Analysis
    from .analysis import Analyzer as Analyzer
    from .analysis import Estimate as Estimate
    from .analysis import analyze as analyze
    from .audio import Audio as Audio
    from .audio import Clip as Clip
    from .diarization.diarizer import Diarizer as Diarizer
    from .diarization.diarizer import diarize as diarize
    from .diarization.naming import link_speakers as link_speakers
    from .diarization.naming import name_speakers as name_speakers
    from .diarization.result import Diarization as Diarization
    from .diarization.result import Speaker as Speaker
    from .diarization.result import Turn as Turn
    from .errors import AudioError as AudioError
    from .errors import CancelledError as CancelledError
    from .errors import DeviceError as DeviceError
    from .errors import DownloadError as DownloadError
    from .errors import InputError as InputError
    from .errors import ModelError as ModelError
    from .errors import NoSpeechError as NoSpeechError
    from .errors import OutputError as OutputError
    from .errors import VoiceDetectError as VoiceDetectError
    from .errors import VoiceDetectWarning as VoiceDetectWarning
    from .errors import VoicesError as VoicesError
    from .evaluation.calibrating import calibrate as calibrate
    from .evaluation.calibrating import fit_plda as fit_plda
    from .evaluation.diarization import DiarizationErrors as DiarizationErrors
    from .evaluation.diarization import DiarizationReport as DiarizationReport
    from .evaluation.diarization import evaluate_diarization as evaluate_diarization
    from .evaluation.diarization import score_turns as score_turns
    from .evaluation.metrics import error_rates as error_rates
    from .evaluation.rttm import read_rttm as read_rttm
    from .evaluation.rttm import read_uem as read_uem
    from .evaluation.verification import evaluate_verification as evaluate_verification
    from .networks.embeddings import Embeddings as Embeddings
    from .networks.encoder import Encoder as Encoder
    from .networks.encoder import embed as embed
    from .networks.segmenter import Region as Region
    from .networks.segmenter import Segmentation as Segmentation
    from .networks.segmenter import Segmenter as Segmenter
    from .networks.segmenter import vad as vad
    from .networks.spoof import SpoofDetector as SpoofDetector
    from .networks.spoof import SpoofScore as SpoofScore
    from .networks.spoof import spoof as spoof
    from .networks.stages import dump as dump
    from .output.formats import render as render
    from .output.formats import save as save
    from .output.readback import speaker_samples as speaker_samples
    from .scoring.calibration import Calibration as Calibration
    from .scoring.cohort import Cohort as Cohort
    from .scoring.logistic import Logistic as Logistic
    from .scoring.plda import Plda as Plda
    from .scoring.scorer import Scorer as Scorer
    from .scoring.vectors import average as average
    from .scoring.vectors import cosine as cosine
    from .scoring.vectors import normalize as normalize
    from .scoring.voiceprint import Voiceprint as Voiceprint
    from .store.checkpoints import Conversion as Conversion
    from .store.checkpoints import TensorInfo as TensorInfo
    from .store.checkpoints import convert_checkpoint as convert_checkpoint
    from .store.checkpoints import inspect_checkpoint as inspect_checkpoint
    from .store.manage import ModelInfo as ModelInfo
    from .store.manage import add_models as add_models
    from .store.manage import list_models as list_models
    from .store.manage import model_info as model_info
    from .store.manage import pull_models as pull_models
    from .store.manage import remove_models as remove_models
    from .transcripts.attribution import assign_speakers as assign_speakers
    from .transcripts.reading import read_transcript as read_transcript
    from .transcripts.transcript import Cue as Cue
    from .transcripts.transcript import Transcript as Transcript
    from .transcripts.transcript import Word as Word
    from .verification import Verification as Verification
    from .verification import Verifier as Verifier
    from .verification import verify as verify
    from .voices.registry import Identification as Identification
    from .voices.registry import Registry as Registry
    from .voices.roster import Roster as Roster
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
