"""Small GGUF files of every architecture, as parts that a test can change and write back."""

import struct
from dataclasses import dataclass

import gguf
import numpy as np

import miniatures
from torch_files import LAYOUTS, save, seeded
from voice_detect import store
from voice_detect.convert import convert

REAL = {"campplus": "campplus", "pyannet": "segmentation"}
RECURRENT = ("pyannet", "rawnet2")
ARCHITECTURES = sorted({*LAYOUTS, *REAL})
EVERY_MODEL = sorted({*ARCHITECTURES, *miniatures.CONFIGS} - {"campplus"} | {"campplus-thin"})


@dataclass
class Parts:
    metadata: dict
    tensors: dict

    def copy(self):
        return Parts(dict(self.metadata), dict(self.tensors))

    def bytes(self):
        """Written by hand, as the `gguf` package refuses much of what the loader must survive."""
        head = [b"GGUF", struct.pack("<IQQ", 3, len(self.tensors), len(self.metadata))]
        for key, value in self.metadata.items():
            head += [_text(key), _value(value)]
        data = bytearray()
        for name, values in self.tensors.items():
            layout = f"<I{values.ndim}QIQ"
            head += [
                _text(name),
                struct.pack(layout, values.ndim, *values.shape[::-1], 0, len(data)),
            ]
            data += _padded(values.astype("<f4").tobytes())
        return _padded(b"".join(head)) + data

    def write(self, path):
        path.write_bytes(self.bytes())
        return path


def _padded(data):
    return data + bytes(-len(data) % 32)


def _text(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _value(value):
    if isinstance(value, str):
        return struct.pack("<I", 8) + _text(value)
    if isinstance(value, list):
        return struct.pack(f"<IIQ{len(value)}d", 9, 12, len(value), *value)
    return struct.pack("<Id", 12, value)


def small_model(architecture, folder):
    if architecture == "campplus-thin":  # an eighth of the channels
        model = small_model("campplus", folder)
        for name, values in model.tensors.items():
            model.tensors[name] = values[
                tuple(slice(n if n % 32 else n // 8) for n in values.shape)
            ]
        return model
    if architecture in REAL:
        path = store.locate(REAL[architecture])
    else:
        make = seeded if architecture in LAYOUTS else miniatures.checkpoint
        path = convert(save(make(architecture), folder / "model.pt"), folder / "model.gguf").path
    reader = gguf.GGUFReader(path)
    return Parts(
        {key: field.contents() for key, field in reader.fields.items() if "GGUF." not in key},
        {tensor.name: np.array(tensor.data) for tensor in reader.tensors},
    )
