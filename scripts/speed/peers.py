"""ONNX Runtime and OpenVINO, each as a function from a network's input to its output."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gates.clips import Array

Peer = Callable[[Array], Array]


def onnx_runtime(path: Path, threads: int) -> Peer:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Its threads spin during a run as usual, but not into the next contender's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda features: np.asarray(session.run(None, {"input": features})[0])


def open_vino(path: Path, threads: int, precision: str) -> Peer:
    """`precision` is f32 or bf16. Left to itself, OpenVINO takes bf16 where the CPU has it."""
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": precision,
    }
    core = openvino.Core()
    model = core.read_model(path)
    if "ONEDNN_MAX_CPU_ISA" in os.environ:
        _spell_out_norms(model)
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda features: np.asarray(request.infer([features], share_inputs=True)[0])


def _spell_out_norms(model: Any) -> None:
    """OpenVINO 2026.5's fused normalisation crashes on an AVX-512 CPU that is held to AVX2."""
    from openvino import opset13 as ops

    for node in model.get_ops():
        if node.get_type_name() == "MVN":
            values, axes = node.input_values()
            centred = ops.subtract(values, ops.reduce_mean(values, axes, True))
            variance = ops.reduce_mean(ops.multiply(centred, centred), axes, True)
            epsilon = np.float32(node.get_attributes()["eps"])
            scale = ops.power(ops.add(variance, epsilon), np.float32(-0.5))
            node.output(0).replace(ops.multiply(centred, scale).output(0))


def has_bf16() -> bool:
    import openvino

    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
