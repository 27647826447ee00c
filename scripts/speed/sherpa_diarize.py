"""The least that diarizes a 16-bit WAV with sherpa-onnx.

sherpa_diarize.py SEGMENTATION ENCODER WAV THREADS
"""

import sys
import wave
from typing import Any

import numpy as np
import sherpa_onnx


def load(segmentation: str, encoder: str, threads: int) -> Any:
    pyannote = sherpa_onnx.OfflineSpeakerSegmentationPyannoteModelConfig(segmentation)
    config = sherpa_onnx.OfflineSpeakerDiarizationConfig(
        segmentation=sherpa_onnx.OfflineSpeakerSegmentationModelConfig(
            pyannote=pyannote, num_threads=threads
        ),
        embedding=sherpa_onnx.SpeakerEmbeddingExtractorConfig(encoder, threads),
        clustering=sherpa_onnx.FastClusteringConfig(),
    )
    return sherpa_onnx.OfflineSpeakerDiarization(config)


if __name__ == "__main__":
    segmentation, encoder, clip, threads = sys.argv[1:]
    with wave.open(clip) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    for turn in load(segmentation, encoder, int(threads)).process(samples).sort_by_start_time():
        print(turn.start, turn.end, turn.speaker)
