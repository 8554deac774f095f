"""Transducer search beside sherpa-onnx: CPU milliseconds for 12 s of speech, on one thread, without the encoder.

    pip install sherpa-onnx
    python benchmarks/transducer_search.py [--classes 500] [--repeats 5]

Both get the same monotonic transducer and the same frames, project them, and return text. Merope returns N-best lists,
and sherpa-onnx the best hypothesis. The runs alternate, and the fastest of each counts.
"""

import argparse
import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from peaky_transducer import DIM, Case, peaky_case
from torch import Tensor

from runtime.search.recognizer import Recognizer
from runtime.specs import BeamSearch, Greedy

BATCH, FRAMES, LABELS = 16, 300, 50

Run = Callable[[], tuple[float, list[str]]]  # CPU seconds, and the best text of each utterance

# Ignores its features, and projects as many of the stored utterances as it is asked for.
ENCODER = f"""
encoder (float[N, F, 80] features, int64[N] feature_lengths) => (float[N, T, {DIM}] frames, int64[N] lengths) {{
    first = Constant <value_ints = [0]> ()
    batch = Shape (feature_lengths)
    encoded = Slice (stored, first, batch)
    lengths = Slice (stored_lengths, first, batch)
    product = MatMul (encoded, weight)
    frames = Add (product, bias)
}}"""
DECODER = f"""
decoder (int64[N, 2] labels) => (float[N, {DIM}] predictions) {{
    embedded = Gather (embedding, labels)
    window = Flatten (embedded)
    mixed = Gemm (window, mix_weight, mix_bias)
    hidden = Relu (mixed)
    predictions = MatMul (hidden, weight)
}}"""
JOINER = f"""
joiner (float[N, {DIM}] frames, float[N, {DIM}] predictions) => (float[N, V] logits) {{
    total = Add (frames, predictions)
    hidden = Relu (total)
    logits = Gemm (hidden, weight, bias)
}}"""


def write_for_sherpa(case: Case, folder: Path) -> None:
    """Its blank is the first class, where ours is the last. Before the first label, it feeds -1 and the blank."""
    model, mix = case.model, case.model.predictor.mix[1]

    def write(name: str, graph: str, **weights: Tensor) -> None:
        proto = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph)
        proto.graph.initializer.extend(onnx.numpy_helper.from_array(x.numpy(force=True), n) for n, x in weights.items())
        onnx.helper.set_model_props(proto, {"vocab_size": str(model.num_classes), "context_size": "2"})
        onnx.save(proto, folder / f"{name}.onnx")

    stored = {"stored": case.encoded, "stored_lengths": torch.full([BATCH], FRAMES)}
    write("encoder", ENCODER, **stored, weight=model.frame_projection.weight.T, bias=model.frame_projection.bias)
    embedding = torch.cat([model.predictor.embedding.weight[-1:], model.predictor.embedding.weight])
    mixing = {"mix_weight": mix.weight.T, "mix_bias": mix.bias}
    write("decoder", DECODER, embedding=embedding, **mixing, weight=model.label_projection.weight.T)
    write("joiner", JOINER, weight=model.joint_output.weight.roll(1, 0).T, bias=model.joint_output.bias.roll(1))
    tokens = ["<blk>", *(f"▁{label}" for label in case.tokenizer.labels)]
    (folder / "tokens.txt").write_text("".join(f"{token} {i}\n" for i, token in enumerate(tokens)), encoding="utf-8")


def sherpa(folder: Path, batch: int, beam: int | None) -> Run:
    import sherpa_onnx

    files = [str(folder / name) for name in ("encoder.onnx", "decoder.onnx", "joiner.onnx", "tokens.txt")]
    method = {"decoding_method": "modified_beam_search", "max_active_paths": beam} if beam else {}
    recognizer = sherpa_onnx.OfflineRecognizer.from_transducer(*files, num_threads=1, **method)

    def run() -> tuple[float, list[str]]:
        streams = [recognizer.create_stream() for _ in range(batch)]
        for stream in streams:
            stream.accept_waveform(16000, np.zeros(1600, np.float32))
        start = time.process_time()
        recognizer.decode_streams(streams)
        return time.process_time() - start, [stream.result.text.strip() for stream in streams]

    return run


def merope(case: Case, batch: int, beam: int | None) -> Run:
    recognizer = Recognizer(case.model, case.tokenizer, BeamSearch(size=beam) if beam else Greedy())

    def run() -> tuple[float, list[str]]:
        start = time.process_time()
        lists = recognizer.search(case.encoded[:batch], torch.full([batch], FRAMES))
        return time.process_time() - start, [next(iter(hypotheses)) for hypotheses in lists]

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if not (has_peer := bool(importlib.util.find_spec("sherpa_onnx"))):
        print("Install sherpa-onnx to time its searches too.", file=sys.stderr)
    torch.set_num_threads(1)
    case = peaky_case(BATCH, FRAMES, LABELS, options.classes, monotonic=True)
    print(f"{'Transducer search; sherpa-onnx, ms':36}{'ours':>8}{'peer':>8}{'ratio':>8}  same best text")
    with tempfile.TemporaryDirectory() as folder:
        write_for_sherpa(case, Path(folder))
        for batch, beam in ((batch, beam) for batch in (1, BATCH) for beam in (None, 4, 8)):
            runs = [merope(case, batch, beam), *([sherpa(Path(folder), batch, beam)] if has_peer else [])]
            rounds = [[run() for run in runs] for _ in range(options.repeats)]
            ours, *peer = (min(side) for side in zip(*rounds, strict=True))
            line = f"{f'batch {batch}, ' + (f'beam {beam}' if beam else 'greedy'):36}{1000 * ours[0] / batch:8.1f}"
            for seconds, texts in peer:
                same = sum(one == other for one, other in zip(ours[1], texts, strict=True))
                line += f"{1000 * seconds / batch:8.1f}{seconds / ours[0]:8.1f}  {same} of {batch}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
