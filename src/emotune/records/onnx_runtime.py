"""ONNX Runtime without its telemetry. Nothing else may import it, or a package that does, before this module."""

import os
from pathlib import Path

# Read once, on import. Without it, the import alone stores a device id and queues a report for Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(model: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    """Load a graph as it is, to run on the CPU."""
    # All that can still be switched off if the user's program has imported ONNX Runtime first.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Whisper's graph is fused already, and optimising Silero's takes longer than it saves on thousands of clips.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Memory plans would pile up, one for each clip length.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
