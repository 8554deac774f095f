"""Contract tests for features, encoders, decoders, families and scorers. Each raises an AssertionError that names the
broken rule."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.data.loader import load_batch
from runtime.data.sources import Needs, generated_data
from runtime.errors import MeropeError, abridged
from runtime.models.base import Model
from runtime.models.building import build_model
from runtime.models.slots import (
    build_attending_decoder,
    build_decoder,
    build_encoder,
    build_features,
    build_layered_encoder,
)
from runtime.padding import valid_mask
from runtime.search.decoder_check import check_steps
from runtime.search.labels import padded_labels, with_start
from runtime.search.protocols import LabelScorer
from runtime.search.recognizer import Recognizer
from runtime.search.scorer_loading import load_label_scorer, load_text_scorer
from runtime.search.state import State
from runtime.testing.rules import require
from runtime.text.tokenizer import Tokenizer
from runtime.training.updates import seed_everything

_CPU = torch.device("cpu")
_WORDS = ("one", "two", "three")
_CLASSES = 7
_TOLERANCE = 2e-3


def check_features(spec: specs.Features | specs.Ref) -> None:
    """Frames come at the stated rate and width, are finite even for silence, and padding never reaches one."""
    with _trial():
        features = _evaluating(build_features(spec))
        lengths = torch.tensor([features.sample_rate, features.sample_rate // 3 + 1, features.sample_rate // 10])
        audio = 0.1 * torch.randn(len(lengths), features.sample_rate)
        samples_per_frame = features.frame_seconds * features.sample_rate
        _check_frames(features, audio, lengths, features.output_dim, samples_per_frame, "frame_seconds")
        _check_state(features, build_features(spec), lambda part: part(audio, lengths)[0])
        require(features(torch.zeros_like(audio), lengths)[0].isfinite().all(), "Silence must give finite features")


def check_encoder(spec: specs.Encoder | specs.Ref, *, input_dim: int = 80) -> None:
    """Frames come at the stated stride and width, padding never reaches one, and every weight gets a gradient."""
    with _trial():
        encoder = _evaluating(build_encoder(spec, input_dim))
        lengths = torch.tensor([40 * encoder.stride, 17 * encoder.stride + 1, 9 * encoder.stride - 1])
        features = torch.randn(len(lengths), int(lengths.max()), input_dim)
        _check_frames(encoder, features, lengths, encoder.output_dim, encoder.stride, "stride")
        _check_state(encoder, build_encoder(spec, input_dim), lambda part: part(features, lengths)[0])
        if isinstance(spec, specs.Encoder) and (layers := list(spec.inner_layers())):
            layered = _evaluating(build_layered_encoder(spec, input_dim, layers))
            outputs, _ = layered.layer_outputs(features, lengths)
            require(len(outputs) == len(layers) + 1, "layer_outputs must give each intermediate layer, and the last")
            require(_close(outputs[-1], layered(features, lengths)[0]), "The last of layer_outputs must be the output")
        _check_gradients(encoder, lambda: encoder(features, lengths)[0])


def _check_frames(
    part: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    inputs: Tensor,
    lengths: Tensor,
    output_dim: int,
    ratio: float,
    ratio_name: str,
) -> None:
    inside = valid_mask(lengths, inputs.shape[1]).reshape(*inputs.shape[:2], *[1] * (inputs.dim() - 2))
    output = part(inputs.where(inside, 0.0), lengths)
    require(isinstance(output, tuple | list) and len(output) == 2, "forward must return the frames and their lengths")
    together, counts = output
    _check_repeatable(lambda: part(inputs.where(inside, 0.0), lengths)[0])
    shape = list(together.shape)
    require(shape[::2] == [len(lengths), output_dim], f"The output must be [B, T, {output_dim}], not {shape}")
    require(counts.shape == lengths.shape and counts.max() <= shape[1], "Each length must lie within the output")
    require(not counts.is_floating_point(), "The lengths must be integers")
    gained, expected = int(counts[0] - counts[1]), int(lengths[0] - lengths[1]) / ratio
    require(abs(gained - expected) <= 2, f"By {ratio_name}, {expected:.0f} more frames were due, but {gained} came")
    for row, (length, count) in enumerate(zip(lengths.tolist(), counts.tolist(), strict=True)):
        alone, [own_count] = part(inputs[row : row + 1, :length], lengths[row : row + 1])
        require(own_count == count, "The number of an utterance's frames must not depend on its batch")
        require(alone[0, :count].isfinite().all(), "The frames must be finite")
        rule = "Padding must never reach a frame, but an utterance gives other frames in a batch than alone"
        require(_close(together[row, :count], alone[0, :count]), rule)


def check_decoder(spec: specs.Decoder | specs.Ref, *, attends: bool = False) -> None:
    """`step` gives what `forward` does, also for hypotheses of different lengths, and every weight gets a gradient.

    With `attends`, it is tried as the decoder of an `Attention`. Then the frames' padding must not reach it either.
    """
    with _trial():
        inputs = with_start(torch.randint(_CLASSES - 1, (4, 5)), _CLASSES)
        if not attends:
            decoder = _evaluating(build_decoder(spec, _CLASSES))
            require(
                decoder(inputs).shape == (*inputs.shape, decoder.output_dim), "The output must be [N, U, output_dim]"
            )
            _check_repeatable(lambda: decoder(inputs))
            _check_state(decoder, build_decoder(spec, _CLASSES), lambda part: part(inputs))
            check_steps(decoder, decoder.initial_state, decoder.step, _CLASSES, _CPU, "the spec")
            _check_gradients(decoder, lambda: decoder(inputs))
            return
        attending = _evaluating(build_attending_decoder(spec, _CLASSES, 12))
        encoded, lengths = torch.randn(2, 9, 12), torch.tensor([9, 4])
        together = attending(inputs, attending.attend_to(encoded, lengths))  # two hypotheses for each utterance
        require(together.shape == (*inputs.shape, attending.output_dim), "The output must be [N, U, output_dim]")

        def attend(part: Any) -> Tensor:
            return part(inputs, part.attend_to(encoded, lengths))

        _check_repeatable(lambda: attend(attending))
        _check_state(attending, build_attending_decoder(spec, _CLASSES, 12), attend)
        memory = attending.attend_to(encoded[1:, :4], lengths[1:])
        require(_close(together[2:], attending(inputs[2:], memory)), "The frames' padding must never reach an output")
        for heard in (memory, None):

            def forward(labels: Tensor, heard: State = heard) -> Tensor:
                return attending(labels, heard)

            def step(labels: Tensor, state: State, heard: State = heard) -> tuple[Tensor, State]:
                return attending.step(labels, state, heard)

            check_steps(forward, attending.initial_state, step, _CLASSES, _CPU, "the spec")
        _check_gradients(attending, lambda: attend(attending))


def check_family(spec: specs.ModelDef | specs.Ref) -> None:
    """Its losses are finite and do not depend on the batch, its weights are all that it needs, and it has the abilities
    that it lists: a search, say, must give the same for an utterance in any batch."""
    with _trial():
        tokenizer = Tokenizer.from_labels(_WORDS)
        model = build_model(spec, tokenizer)
        batch = load_batch(generated_data(3, Needs.of(model, None, tokenizer)), [0, 1, 2])
        batch.epoch, batch.step = 1, 0
        _check_gradients(
            model, lambda: sum(x.scale * x.total.sum() for x in model.losses(batch).values()) * torch.ones(1)
        )

        totals = _totals(model.eval(), batch)
        require(totals and all(map(math.isfinite, totals.values())), f"The losses must be finite, not {totals}")
        parts = [_totals(model, batch.part(row, row + 1)) for row in range(len(batch))]
        for name, total in totals.items():
            alone = sum(part[name] for part in parts)
            require(_close(total, alone), f"The loss {name!r} must not depend on the batch: {total} against {alone}")

        restored = build_model(spec, tokenizer).eval()
        restored.load_state_dict(copy.deepcopy(model.state_dict()))
        same = _close(list(_totals(restored, batch).values()), list(totals.values()))
        require(same, "state_dict() must hold all that decides the losses")

        for ability in sorted(spec.abilities() if isinstance(spec, specs.ModelDef) else ()):
            _try_ability(ability, model, tokenizer, batch)
        if isinstance(spec, specs.ModelDef) and "export" in spec.abilities():
            listed, found = sorted(spec.exported_parts), sorted(model.export().parts)
            require(listed == found, f"exported_parts lists {listed}, but the export has {found}")


def _totals(model: Model, batch: Batch) -> dict[str, float]:
    return {name: float(loss.total.sum()) for name, loss in model.losses(batch).items()}


def _try_ability(ability: str, model: Model, tokenizer: Tokenizer, batch: Batch) -> None:
    search = specs.BeamSearch(size=3, max_labels_per_second=5)
    match ability:
        case "search":
            _check_search(model, tokenizer, batch, specs.Greedy(max_labels_per_second=5))
            _check_search(model, tokenizer, batch, search)
        case "lexicon_search":
            _check_lexicon_search(model, tokenizer, batch)
        case "internal_lm":
            _check_search(model, tokenizer, batch, search.replace(internal_lm=True))
        case "joint_ctc":
            _check_search(model, tokenizer, batch, search.replace(ctc=True))
        case "lattices":
            require(model.decoding().label_context, "Lattices take a CtcDecoding or a TransducerDecoding")
        case "alignment":
            require(model.align(batch).scores.isfinite().all(), "A second of audio must hold four labels")
        case "outputs":
            require(model.outputs(batch), "outputs(batch) must give at least one")
        case "language_model":
            sentences = [[0, 1, 2], [2], []]
            whole = model.sentence_log_probs(*padded_labels(sentences, _CPU)).tolist()
            stepped = [_stepped_score(model.label_scorer(), labels, len(tokenizer)) for labels in sentences]
            require(_close(whole, stepped), "label_scorer() must add up to sentence_log_probs")


def _check_search(model: Model, tokenizer: Tokenizer, batch: Batch, search: specs.Search) -> None:
    recognizer = Recognizer(model, tokenizer, search)
    for row, found in enumerate(recognizer(batch.audio, batch.audio_lengths)):
        single = batch.part(row, row + 1)
        frames, lengths = recognizer.encode(single.audio, single.audio_lengths)
        best, alone = (next(iter(each.values())) for each in (found, recognizer.search(frames, lengths)[0]))
        require(_close(best.scores["am"], alone.scores["am"]), f"{search} must not depend on the batch")
        frames = frames[0, : lengths[0]]
        forced = float(model.decoding().forced_scores(frames, *padded_labels([best.labels], _CPU)))
        rule = "A hypothesis must not score higher in the search than by all its alignments"
        require(best.scores["am"] <= forced or _close(best.scores["am"], forced), rule)
        recognizer.time_words(frames, best.labels)


def _check_lexicon_search(model: Model, tokenizer: Tokenizer, batch: Batch) -> None:
    recognizer = Recognizer(model, tokenizer, specs.LexiconSearch(size=1))
    for row, found in enumerate(recognizer(batch.audio, batch.audio_lengths)):
        single = batch.part(row, row + 1)
        [best], [alone] = found.values(), recognizer(single.audio, single.audio_lengths)[0].values()
        require(_close(best.scores["am"], alone.scores["am"]), "A LexiconSearch must not depend on the batch")


def check_scorer(spec: specs.TextScorer | specs.Ref, *, words: Sequence[str] = _WORDS, fusable: bool = False) -> None:
    """Each sentence of `words` gets one score, whatever its batch. If the spec is `fusable`, or that is given for a
    Ref, scoring label by label adds up to the same."""
    with _trial():
        tokenizer = Tokenizer.from_labels(words)
        sentences = [list(range(len(words))), [len(words) - 1], [], [0, 0]]
        texts = [tokenizer.decode(labels) for labels in sentences]
        scorer = load_text_scorer(spec, _CPU)
        together = [float(score) for score in scorer(texts)]
        require(len(together) == len(texts), f"{len(texts)} sentences must get as many scores, not {len(together)}")
        require(not any(map(math.isnan, together)), f"No score may be NaN: {together}")
        alone = [float(scorer([text])[0]) for text in texts]
        require(_close(together, alone), f"A score must not depend on the batch: {together} against {alone}")
        if fusable or (isinstance(spec, specs.TextScorer) and spec.fusable):
            by_label = load_label_scorer(spec, tokenizer, _CPU)
            stepped = [_stepped_score(by_label, labels, len(tokenizer)) for labels in sentences]
            require(_close(together, stepped), f"Label by label, the scores must add up to {together}, not {stepped}")


def _stepped_score(scorer: LabelScorer, labels: Sequence[int], end: int) -> float:
    state, total = scorer.start(1), 0.0
    for label in labels:
        total += float(scorer.score(state, torch.tensor([[label]])))
        state = scorer.advance(state, torch.tensor([label]))
    return total + float(scorer.score(state, torch.tensor([[end]])))


@contextlib.contextmanager
def _trial() -> Iterator[None]:
    """Seeded, and without gradients. What the runtime refuses is a broken rule too."""
    seed_everything(0)
    try:
        with torch.no_grad():
            yield
    except MeropeError as error:
        raise AssertionError(str(error)) from error


def _evaluating(part: Any) -> Any:
    require(isinstance(part, nn.Module), f"{type(part).__name__} must be a torch.nn.Module")
    return part.eval()


def _check_repeatable(compute: Callable[[], Tensor]) -> None:
    rule = "In evaluation mode nothing may be random, but two calls differ. Does a dropout ignore self.training?"
    require(_close(compute().nan_to_num(), compute().nan_to_num()), rule)


def _check_state(part: Any, rebuilt: Any, compute: Callable[[Any], Tensor]) -> None:
    """`rebuilt` has other random weights. Those that torch does not know of are neither trained nor saved."""
    _evaluating(rebuilt).load_state_dict(part.state_dict())
    rule = "state_dict() must hold all weights. Is a layer kept in a plain list or dict, and not in an nn.ModuleList?"
    require(_close(compute(part).nan_to_num(), compute(rebuilt).nan_to_num()), rule)


def _check_gradients(module: nn.Module, compute: Callable[[], Tensor]) -> None:
    if not (weights := {name: weight for name, weight in module.named_parameters() if weight.requires_grad}):
        return
    with torch.enable_grad():
        output = compute()
        gradients = torch.autograd.grad(output, list(weights.values()), torch.randn_like(output), allow_unused=True)
    bad = [name for name, x in zip(weights, gradients, strict=True) if x is None or not x.isfinite().all()]
    require(not bad, f"Every weight must get a finite gradient, but {abridged(bad)} do not")


def _close(first: object, second: object) -> bool:
    one, other = (torch.as_tensor(each).double() for each in (first, second))
    return one.shape == other.shape and torch.allclose(one, other, rtol=_TOLERANCE, atol=_TOLERANCE)
