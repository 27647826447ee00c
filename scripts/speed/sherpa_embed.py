"""The least that embeds a 16-bit WAV with sherpa-onnx: sherpa_embed.py ONNX WAV THREADS."""

import sys
import wave

import numpy as np
import sherpa_onnx

model, clip, threads = sys.argv[1:]
config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=model, num_threads=int(threads))
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
stream = extractor.create_stream()
with wave.open(clip) as file:
    samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    stream.accept_waveform(file.getframerate(), samples)
stream.input_finished()
print(extractor.compute(stream))
