from .audio import Audio as Audio, Clip as Clip
from .batch.collection import Batch as Batch
from .batch.splitting import split as split
from .diarization.diarizer import Diarizer as Diarizer, diarize as diarize
from .diarization.live import DiarizationStream as DiarizationStream
from .diarization.settings import DiarizationSettings as DiarizationSettings
from .errors import (
    AudioError as AudioError,
    CancelledError as CancelledError,
    DeviceError as DeviceError,
    DownloadError as DownloadError,
    InputError as InputError,
    ModelError as ModelError,
    NoSpeechError as NoSpeechError,
    Note as Note,
    OutputError as OutputError,
    VoiceDetectError as VoiceDetectError,
    VoiceDetectWarning as VoiceDetectWarning,
    VoicesError as VoicesError,
)
from .evaluation.calibration import calibrate as calibrate, fit_plda as fit_plda
from .evaluation.der import (
    DiarizationErrors as DiarizationErrors,
    DiarizationReport as DiarizationReport,
    evaluate_diarization as evaluate_diarization,
    score_turns as score_turns,
)
from .evaluation.metrics import error_rates as error_rates
from .evaluation.tuning import Tuning as Tuning, tune as tune
from .evaluation.verification import evaluate_verification as evaluate_verification
from .formats.dataset import Excerpt as Excerpt
from .formats.render import render as render, save as save
from .formats.rttm import read_rttm as read_rttm, read_uem as read_uem
from .formats.saved import load_result as load_result, load_results as load_results
from .formats.transcripts.attribution import assign_speakers as assign_speakers
from .formats.transcripts.reading import read_transcript as read_transcript
from .models.dump import dump as dump
from .models.encoder import Encoder as Encoder, embed as embed
from .models.segmentation import Segmentation as Segmentation, Segmenter as Segmenter, vad as vad
from .models.spoof import SpoofDetector as SpoofDetector, SpoofScore as SpoofScore, spoof as spoof
from .results import Diarization as Diarization, Region as Region, Speaker as Speaker, Turn as Turn
from .scoring.calibration import Calibration as Calibration, Logistic as Logistic
from .scoring.decision import Voiceprint as Voiceprint
from .scoring.embeddings import Embeddings as Embeddings
from .scoring.plda import Plda as Plda
from .scoring.scorer import Cohort as Cohort, Scorer as Scorer
from .scoring.vectors import average as average, cosine as cosine, normalize as normalize
from .speakers.analysis import (
    Analysis as Analysis,
    Analyzer as Analyzer,
    Classifier as Classifier,
    Estimate as Estimate,
    analyze as analyze,
)
from .speakers.database import Voice as Voice
from .speakers.excerpts import speaker_samples as speaker_samples
from .speakers.grouping import (
    Label as Label,
    LabelCheck as LabelCheck,
    Misfit as Misfit,
    check_labels as check_labels,
    cluster as cluster,
)
from .speakers.naming import link_speakers as link_speakers, name_speakers as name_speakers
from .speakers.registry import Identification as Identification, Registry as Registry
from .speakers.roster import Roster as Roster
from .speakers.verification import (
    Verification as Verification,
    Verifier as Verifier,
    verify as verify,
)
from .store import list_models as list_models, model_info as model_info
from .store.catalog import ModelInfo as ModelInfo
from .store.checkpoints import (
    Conversion as Conversion,
    TensorInfo as TensorInfo,
    convert_checkpoint as convert_checkpoint,
    inspect_checkpoint as inspect_checkpoint,
)
from .store.install import (
    add_models as add_models,
    pull_models as pull_models,
    remove_models as remove_models,
)
from .transcription import Transcriber as Transcriber
from .words import Cue as Cue, Transcript as Transcript, Word as Word

__version__: str
