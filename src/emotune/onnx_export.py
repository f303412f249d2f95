"""A model as one ONNX graph, from samples to probabilities.

Each step mirrors the NumPy function that its docstring names, and takes its constants from there.
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, TensorProto, helper

from emotune.dataset import extractor_of
from emotune.features import conditioning
from emotune.features.extractor import DEFAULT_FEATURES
from emotune.features.variants import LOCAL_PREFIX, VARIANTS, Variant
from emotune.features.whisper import window
from emotune.features.whisper.encoder import WhisperEncoder
from emotune.features.whisper.graph import Nodes
from emotune.methods.catalog import DEFAULT_METHOD
from emotune.methods.ridge.head import RidgeHead
from emotune.model import DECIMALS, Model, class_numbers
from emotune.model_file import as_model
from emotune.records.clips import SAMPLE_RATE
from emotune.records.errors import ModelError, OptionError
from emotune.records.files import PathLike, atomic_path
from emotune.records.labels import Classes
from emotune.records.runtime import RUNTIME

_FLOAT, _DOUBLE, _INT, _BOOL = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.BOOL
_END = 2**62
# Keeps the gain of silence within float32.
_LEAST_POWER = 1e-70


def export(
    model: Model | PathLike | None, path: PathLike, *, speaker: str | None = None, classes: Classes = None
) -> None:
    """Write a model, or for None the starter, as an ONNX file from 16 kHz mono `samples` to `probabilities`.

    The file answers as `predict` does for clips of `speaker`, or without an id, and with these `classes`.
    """
    if Path(path).suffix.lower() != ".onnx":
        raise OptionError(f"The output is an ONNX graph, but its name is {path}. Give a name that ends in .onnx.")
    model = as_model(model)
    head, names = _exportable_head(model, speaker), model.chosen_classes(classes)
    encoder, variant = _built_encoder(model)
    graph = Nodes("clip_")
    every = _probabilities(graph, _features(graph, encoder.graph, variant), head, speaker)
    exported = helper.make_model(
        helper.make_graph(
            nodes=graph.nodes,
            name="emotune",
            inputs=[helper.make_tensor_value_info("samples", _FLOAT, ["length"])],
            outputs=_outputs(graph, every, model, names),
            initializer=graph.constants,
        ),
        opset_imports=encoder.opset_import,
        ir_version=encoder.ir_version,
        producer_name="emotune",
    )
    helper.set_model_props(exported, _metadata(model, names, speaker))
    with atomic_path(path) as temporary:
        temporary.write_bytes(exported.SerializeToString())


def _exportable_head(model: Model, speaker: str | None) -> RidgeHead:
    head, card = model.final().base, model.card
    if card.ratings:
        raise ModelError(
            "The model gives ratings, and only a model of classes can be exported. "
            "Run it with 'emotune predict' or from Python, or train on labels."
        )
    if card.method != DEFAULT_METHOD or not isinstance(head, RidgeHead):
        raise ModelError(
            f"The model has the method {card.method}, and only {DEFAULT_METHOD} can be exported. "
            "Make it again without --method, or use 'emotune serve'."
        )
    if card.features.name not in VARIANTS and not card.features.name.startswith(LOCAL_PREFIX):
        raise ModelError(
            f"The model reads the features {card.features.name}, and only Whisper's can be exported. "
            f"Make it again from audio with --features {DEFAULT_FEATURES}."
        )
    if speaker is not None and speaker not in head.speakers:
        known = f"ids such as {', '.join(head.speakers[:5])}" if head.speakers else "no speaker's id"
        raise OptionError(
            f"The model does not know the speaker {speaker!r}: it was adapted with {known}. "
            "Leave the speaker out, or adapt the model to clips with this id."
        )
    return head


def _built_encoder(model: Model) -> tuple[ModelProto, Variant]:
    """The graph that `predict` runs, and its description."""
    extractor = extractor_of(model.card.features, RUNTIME)
    assert isinstance(extractor, WhisperEncoder)
    extractor(np.zeros(0, np.float32))  # Builds the graph, or refuses a damaged one.
    return onnx.load_model_from_string(extractor.graph_path.read_bytes()), extractor.variant


def _metadata(model: Model, classes: tuple[str, ...], speaker: str | None) -> dict[str, str]:
    """JSON values, without the names of the user's corpora and folders."""
    card = model.card
    values = {
        "classes": classes,
        "sample_rate": SAMPLE_RATE,
        "features": card.features.name.partition(":")[0],
        "speaker": speaker,
        "terms": card.terms,
        "credits": list(dict.fromkeys(record.credit for record in card.history if record.credit)),
        "alert": card.alert and asdict(card.alert),
    }
    return {key: json.dumps(value) for key, value in values.items() if value is not None}


def _features(graph: Nodes, encoder: GraphProto, variant: Variant) -> str:
    """The mean of the encoder's output over equal windows, as in `WhisperEncoder`."""
    op, body = graph.op, Nodes("window_")
    sound, gain = _conditioned(graph, _without_noisy_ends(graph) if variant.trimmed else "samples")
    total = op("Shape", sound)
    count = op("Div", op("Add", total, conditioning.WINDOW - 1), conditioning.WINDOW)
    shortest, longer = op("Div", total, count), op("Mod", total, count)
    start, end = (
        body.op("Add", body.op("Mul", number, shortest), body.op("Min", number, longer))
        for number in ("number", body.op("Add", "number", 1))
    )
    for name, value in _window(body, body.op("Mul", body.op("Slice", sound, start, end), gain), variant).items():
        body.nodes.append(helper.make_node("Identity", [value], [name]))
    go_on = body.op("Identity", "going")
    loop = helper.make_graph(
        [*body.nodes, *encoder.node],
        "window",
        [helper.make_tensor_value_info("number", _INT, []), helper.make_tensor_value_info("going", _BOOL, [])],
        [helper.make_tensor_value_info(go_on, _BOOL, []), *encoder.output],
        [*body.constants, *encoder.initializer],
    )
    mean = op("ReduceMean", op("Loop", op("Squeeze", count), True, body=loop), [0])
    vector = op("Cast", op("Cast", op("Reshape", mean, [-1]), to=TensorProto.FLOAT16), to=_DOUBLE)
    # Samples that are not finite make this NaN. The encoder's rounding could turn them into a confident answer.
    checksum = op("ReduceSum", op("Cast", "samples", to=_DOUBLE))
    return op("Add", vector, op("Sub", checksum, checksum))


def _without_noisy_ends(graph: Nodes) -> str:
    """`conditioning.without_noisy_ends`."""
    op, step, steps, lead = graph.op, conditioning.NOISE_STEP, conditioning.NOISE_STEPS, conditioning.ENVELOPE + 1
    edges = op("Sub", _sounds(graph, op("Pad", "samples", [lead] * 2), conditioning.PADDING_DB)[0], lead)
    # Silence has no edges, and is kept whole.
    first = op("Gather", op("Concat", op("Add", edges, conditioning.EDGE_LEAD), [0], axis=0), [0])
    last = op("Gather", op("Concat", [_END], op("Sub", edges, conditioning.EDGE_LAG), axis=0), [-1])
    sound = op("Slice", "samples", first, last)
    wide = op("Cast", op("Pad", sound, [1, steps * step]), to=_DOUBLE)
    totals = op("Slice", op("CumSum", op("Mul", wide, wide), 0), [0], [_END], [0], [step])
    count = op("Max", op("Sub", op("Div", op("Shape", sound), step), steps - 1), 1)
    energy = op("Sub", op("Slice", totals, [steps], op("Add", count, steps)), op("Slice", totals, [0], count))
    quartile = op("ReduceMax", graph.outputs("TopK", 2, energy, op("Add", op("Div", count, 4), 1), largest=0)[0])
    threshold = op(
        "Min",
        op("Mul", quartile, 10 ** (conditioning.ABOVE_QUARTILE_DB / 10)),
        op("Mul", op("ReduceMax", energy), 10 ** (-conditioning.UNDER_PEAK_DB / 10)),
    )
    loud = op("Squeeze", op("NonZero", op("Not", op("Less", energy, threshold))), [0])
    before, after = (
        op("Mul", op("Min", op("Max", op("Mul", op("Sub", quiet, conditioning.SOFT_STEPS), 2), 0), quiet), step)
        for quiet in (op("Gather", loud, [0]), op("Sub", op("Sub", count, 1), op("Gather", loud, [-1])))
    )
    return op("Slice", sound, before, op("Sub", op("Shape", sound), after))


def _conditioned(graph: Nodes, samples: str) -> tuple[str, str]:
    """The samples that `conditioned_windows` keeps, and its gain."""
    op, margin, pause = graph.op, conditioning.MARGIN, conditioning.LONGEST_PAUSE
    padded = op("Pad", samples, [margin + conditioning.ENVELOPE + 1] * 2)
    edges, power = _sounds(graph, padded, conditioning.SILENCE_DB)
    # Silence has no edges, and gets those of the shortest window.
    edges = op("Concat", edges, [margin, conditioning.SHORTEST - margin], axis=0)
    edges = op("Slice", edges, [0], op("Max", op("Sub", op("Shape", edges), 2), 2))
    pauses = op("Reshape", op("Slice", edges, [1], [-1]), [-1, 2])
    is_long = op("Greater", op("Sub", op("Gather", pauses, 1, axis=1), op("Gather", pauses, 0, axis=1)), pause)
    cuts = op("Add", op("Compress", pauses, is_long, axis=0), [pause // 2, -pause // 2])
    first, last = op("Sub", op("Gather", edges, [0]), margin), op("Add", op("Gather", edges, [-1]), margin)
    turns = op("Concat", first, op("Reshape", cuts, [-1]), last, axis=0)
    # A sample is kept if an odd number of turns lie at or before it.
    marks = op("Expand", np.int32(0), op("Shape", padded))
    marks = op("ScatterElements", marks, turns, op("Expand", np.int32(1), op("Shape", turns)))
    kept = op("Cast", op("Mod", op("CumSum", marks, 0), np.int32(2)), to=_BOOL)
    gain = op("Div", conditioning.LEVEL, op("Sqrt", op("Max", power, _LEAST_POWER)))
    return op("Compress", padded, kept), op("Cast", gain, to=_FLOAT)


def _sounds(graph: Nodes, padded: str, silence_db: float) -> tuple[str, str]:
    """The starts and ends, in turn, and the power of `conditioning._sounds`."""
    op, width = graph.op, conditioning.ENVELOPE
    wide = op("Cast", padded, to=_DOUBLE)
    energy = op("CumSum", op("Mul", wide, wide), 0)
    envelope = op("Sub", op("Slice", energy, [width], [_END]), op("Slice", energy, [0], [-width]))
    sounding = op("Greater", envelope, op("Mul", op("ReduceMax", envelope), 10 ** (-silence_db / 10)))
    changes = op("Xor", op("Slice", sounding, [1], [_END]), op("Slice", sounding, [0], [-1]))
    weights = op("Cast", sounding, to=_DOUBLE)
    power = op("Div", op("MatMul", envelope, weights), op("Max", op("ReduceSum", weights), 1.0))
    return op("Add", op("Squeeze", op("NonZero", changes), [0]), width // 2), op("Div", power, float(width))


def _window(graph: Nodes, sound: str, variant: Variant) -> dict[str, str]:
    """The fields of `window.window`."""
    op, silent = graph.op, window.FRAMES_TO_SILENCE
    multiple, stand_ins = 1 + variant.halved, variant.stand_ins
    frames = op("Mul", op("Add", op("Div", op("Shape", sound), multiple * window.SAMPLES_A_FRAME), 1), multiple)
    own, count = op("Range", 0, op("Squeeze", frames), 1), op("Cast", frames, to=_DOUBLE)
    step = op("Div", op("Sub", window.POSITIONS - 1.0, count), 2.0 * stand_ins)
    spread = op("Cast", op("Add", op("Mul", np.arange(1.0, 2 * stand_ins, 2), step), count), to=_INT)
    bias = op("Cast", op("Log", op("Div", op("Sub", float(window.POSITIONS), count), float(stand_ins))), to=_FLOAT)
    share = op("Cast", op("Div", 1.0, count), to=_FLOAT)
    return {
        "mel": _log_mel(graph, op("Pad", sound, [0, (silent + 2 + multiple) * window.SAMPLES_A_FRAME]), variant.mels),
        "sources": op("Concat", own, op("Add", frames, np.full(stand_ins, silent)), axis=0),
        "positions": op("Concat", own, spread, axis=0),
        "key_bias": op("Concat", op("Expand", np.float32(0), frames), op("Expand", bias, [stand_ins]), axis=0),
        "pooling": op("Pad", op("Expand", share, frames), [0, stand_ins]),
    }


def _log_mel(graph: Nodes, samples: str, mels: int) -> str:
    """`window.log_mel`, with the Fourier transform as matrix products, which the runtime does faster than its STFT."""
    op, size, hop = graph.op, window.FRAME, window.HOP
    starts = op("Range", 0, op("Sub", op("Size", samples), hop - 1), hop)
    places = op("Add", op("Unsqueeze", starts, [1]), np.arange(size))
    frames = op("Gather", op("Pad", samples, [size // 2] * 2, mode="reflect"), places)
    frames, waves = op("Cast", op("Mul", frames, window.WINDOW), to=_DOUBLE), np.fft.rfft(np.eye(size))
    real, imaginary = (op("Cast", op("MatMul", frames, part), to=_FLOAT) for part in (waves.real, waves.imag))
    power = op("Add", op("Mul", real, real), op("Mul", imaginary, imaginary))
    bins, weights, firsts = window.mel_filters(mels)
    filters = np.zeros((waves.shape[1], mels), np.float32)
    filters[bins, np.searchsorted(firsts, np.arange(len(bins)), "right") - 1] = weights
    bands = op("Cast", op("Max", op("MatMul", power, filters), np.float32(1e-10)), to=_DOUBLE)
    logs = op("Cast", op("Div", op("Log", bands), np.log(10)), to=_FLOAT)
    floored = op("Max", logs, op("Sub", op("ReduceMax", logs), np.float32(8)))
    return op("Div", op("Add", floored, np.float32(4)), np.float32(4))


def _probabilities(graph: Nodes, features: str, head: RidgeHead, speaker: str | None) -> str:
    """`RidgeHead.probabilities`, with the offset and temperature of this speaker alone."""
    op, prototypes = graph.op, np.float64(head.prototypes)
    offset = head.offsets[-1 if speaker is None else head.speakers.index(speaker)]
    point = op("Sub", op("MatMul", features, np.float64(head.projection)), np.float64(offset))
    closeness = op("Sub", op("MatMul", prototypes, point), (prototypes**2).sum(axis=1) / 2)
    scores = op("Add", op("Div", closeness, float(head.temperatures[speaker is None])), np.float64(head.log_prior))
    if head.centre is not None:
        z_scores = op("Div", op("Sub", features, np.float64(head.centre)), np.float64(head.scale))
        distance = op("ReduceMean", op("Mul", z_scores, z_scores))
        scores = op("Div", scores, op("Max", op("Div", distance, float(head.usual_distance)), 1.0))
    return op("Softmax", scores)


def _outputs(graph: Nodes, every: str, model: Model, classes: tuple[str, ...]) -> list[onnx.ValueInfoProto]:
    """`Head.probabilities_among`, and `Model.alerts`, which does not change with the classes that are chosen."""
    op = graph.op
    chosen = op("Max", op("Gather", every, class_numbers(classes, model.classes)), 1e-300)
    shares = op("Div", chosen, op("ReduceSum", chosen))
    graph.nodes.append(helper.make_node("Cast", [shares], ["probabilities"], to=_FLOAT))
    outputs = [helper.make_tensor_value_info("probabilities", _FLOAT, [len(classes)])]
    if alert := model.card.alert:
        share = op("Gather", every, model.classes.index(alert.name))
        shown = op("Div", op("Round", op("Mul", share, 10.0**DECIMALS)), 10.0**DECIMALS)
        graph.nodes.append(helper.make_node("Identity", [op("GreaterOrEqual", shown, alert.threshold)], ["alert"]))
        outputs.append(helper.make_tensor_value_info("alert", _BOOL, []))
    return outputs
