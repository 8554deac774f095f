"""From a model's scores for each frame to words: N-best lists, lattices and word times."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from runtime.errors import DataError
from runtime.formats.lattice import NO_WORD, Lattice, Link
from runtime.formats.priors import read_prior
from runtime.search.fusing import LOWEST_LOG_PRIOR, load_label_prior
from runtime.search.hypothesis import Hypothesis, LabelTime
from runtime.search.lexicon import beam
from runtime.search.lexicon.network import SILENT, build_network
from runtime.search.lexicon.paths import best_scores, best_sentences
from runtime.search.lexicon.topology import BOUNDARY, PAUSE, Topology
from runtime.search.lexicon.words import choose_words
from runtime.specs import LexiconSearch
from runtime.text.lexicon import Variants
from runtime.text.ngram.model import NgramModel, read_only
from runtime.text.ngram.tables import ARC, STATE, UNKNOWN_TOKEN, Tables
from runtime.text.tokenizer import Tokenizer

if TYPE_CHECKING:  # An export is searched without torch.
    from torch import Tensor


class Trace(NamedTuple):
    """What the beam has kept of an utterance. Every link lies on a path from node 0 to the last node."""

    frames: np.ndarray  # [nodes]
    forward: np.ndarray  # [nodes]: the score of the best path that leads there
    links: np.ndarray  # of beam.LINK, sorted by their ends
    scores: np.ndarray  # [links, names], unscaled
    totals: np.ndarray  # [links], scaled and summed
    margins: np.ndarray  # [links]: how far the best path through each lies behind the best of all


class LexiconDecoder:
    """The labels of its hypotheses are indices into `words`."""

    def __init__(self, spec: LexiconSearch, tokenizer: Tokenizer, topology: Topology) -> None:
        self._spec, self._topology, self._labels, self._scales = spec, topology, len(tokenizer), spec.all_scales()
        lm = None if spec.lm is None else NgramModel.load(spec.lm.file, spec.lm.compiled)
        chosen = choose_words(spec, tokenizer, lm, with_spaces=topology.has_blank)
        self.words, self._variants, self._space = chosen
        self._language = language = _language(self.words, lm, spec.lm.unknown_penalty if spec.lm else 0.0)
        frame_priors, entry_priors = _priors(spec, tokenizer, topology)
        self._settings = settings = beam.Settings(
            am_scale=float(self._scales["am"]),
            lm_scale=float(self._scales.get("lm", 0)),
            prior_scale=float(self._scales.get("prior", 0)),
            word_reward=float(self._scales["length"]),
            threshold=float(spec.threshold * self._scales["am"]),
            max_active=spec.max_active,
            space=beam.NO_CLASS if self._space is None else self._space,
            has_blank=topology.has_blank,
            frame_priors=frame_priors,
            entry_priors=entry_priors,
        )
        unigrams = (language.tables.arcs["log_prob"][language.tokens] + language.penalties).clip(min=-1e4)
        self._network = build_network(
            chosen, topology, self._labels, settings.lm_scale * unigrams + settings.word_reward
        )
        self._room_for_tokens, self._links_per_frame = 1 << 14, 256
        self.nbest(self.trace(np.zeros((1, len(frame_priors)))))  # compiles now, so that timings leave it out

    def text(self, words: Sequence[int]) -> str:
        return " ".join(self.words[word] for word in words)

    def trace(self, scores: np.ndarray) -> Trace:
        """Searches `scores` [T, classes]."""
        scores = np.ascontiguousarray(scores, np.float32)
        nodes, links = self._run_beam(scores)
        links = np.concatenate([links, self._final_links(scores, nodes)])
        starts, ends = np.ascontiguousarray(links["start"]), np.ascontiguousarray(links["end"])
        named = np.stack([links["word"] >= 0 if name == "length" else links[name] for name in self._scales], axis=1)
        scales = np.array(list(self._scales.values()))
        totals = named[:, scales != 0] @ scales[scales != 0]

        forward, backward = np.full((2, len(nodes) + 1), -np.inf)
        forward[0] = backward[-1] = 0
        best_scores(starts, ends, totals, forward)
        best_scores(ends[::-1].copy(), starts[::-1].copy(), totals[::-1].copy(), backward)
        through = forward[starts] + totals + backward[ends]
        kept = np.flatnonzero(np.isfinite(through))
        kept = kept[ends[kept].argsort(kind="stable")]
        frames = np.append(nodes["frame"], len(scores))
        return Trace(frames, forward, links[kept], named[kept], totals[kept], forward[-1] - through[kept])

    def nbest(self, trace: Trace) -> list[Hypothesis]:
        """Best first. None if the scores were NaN."""
        words, hypotheses = trace.links["word"], []
        for path in self._best_paths(trace, self._spec.size):
            scores = dict(zip(self._scales, trace.scores[path].sum(axis=0).tolist(), strict=True))
            hypotheses.append(Hypothesis(tuple(word for word in words[path].tolist() if word >= 0), scores))
        return hypotheses

    def best_words(self, trace: Trace) -> list[tuple[Variants, slice]]:
        """For each word of the best hypothesis, its variants and the frames within which it lies."""
        [path] = self._best_paths(trace, 1)
        links = trace.links[path]
        links = links[links["word"] >= 0]
        fields = links["word"].tolist(), trace.frames[links["start"]].tolist(), trace.frames[links["end"]].tolist()
        return [(self._variants[word], slice(start, end)) for word, start, end in zip(*fields, strict=True)]

    def _best_paths(self, trace: Trace, count: int) -> list[list[int]]:
        starts, words = trace.links["start"].astype(np.int64), np.ascontiguousarray(trace.links["word"])
        first_links = np.searchsorted(trace.links["end"], np.arange(len(trace.frames) + 1))
        return best_sentences(starts, first_links, words, trace.totals, trace.forward, count)

    def lattice(self, trace: Trace, frame_seconds: float) -> Lattice:
        kept = trace.margins <= self._spec.lattice_threshold * self._scales["am"]
        links = trace.links[kept]
        nodes, (starts, ends) = np.unique([links["start"], links["end"]], return_inverse=True)
        words = [self.words[word] if word >= 0 else NO_WORD for word in links["word"].tolist()]
        fields = starts.tolist(), ends.tolist(), words, map(tuple, trace.scores[kept].tolist())
        times = (trace.frames[nodes] * frame_seconds).tolist()
        return Lattice.trimmed(times, map(Link, *fields), self._scales, start=0, end=len(nodes) - 1)

    def word_times(self, scores: "Tensor", words: Sequence[int]) -> list[LabelTime]:
        """The best path of `words` through `scores` [T, classes]. Each label is as likely as its best frame."""
        from runtime.kernels import viterbi_alignment

        between: list[Variants] = [] if self._space is None else [[([self._space], 0.0)]]
        transcript = [each for word in words for each in (*between, self._variants[word])][len(between) :]
        automata = self._topology.automata([transcript], self._labels)
        path = viterbi_alignment(scores[None], automata, [len(scores)], normalize=False)
        assert path.positions is not None
        positions, classes = path.positions[0].cpu().numpy(), path.labels[0].cpu().numpy()
        on_path = scores.log_softmax(1).gather(1, path.labels.T)[:, 0].cpu().numpy()
        times = []
        for position in range(0, len(transcript), 1 + len(between)):
            frames = np.flatnonzero(positions == position)
            is_new = (np.diff(classes[frames], prepend=-1) != 0) | (np.diff(frames, prepend=-1) != 1)
            log_prob = np.maximum.reduceat(on_path[frames], np.flatnonzero(is_new)).sum()
            times.append(
                LabelTime(int(frames[0]), int(frames[-1]) + 1, float(log_prob) / self._topology.states_per_label)
            )
        return times

    def _run_beam(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and links. A search that runs out of room begins again with more, which later ones keep."""
        while True:
            tokens, per_frame = self._room_for_tokens, self._links_per_frame
            buffers = beam.Buffers(
                tokens=np.empty(tokens, beam.TOKEN),
                successors=np.empty(tokens, beam.TOKEN),
                slots=np.zeros(2 * tokens, beam.SLOT),
                entries=np.empty(self._network.states["first_edge"][BOUNDARY + 1], np.int32),
                histogram=np.empty(beam.BINS, np.int32),
                nodes=np.empty(per_frame * len(scores) + 1, beam.NODE),
                links=np.empty(per_frame * len(scores), beam.LINK),
            )
            nodes, links = beam.search_frames(scores, self._network, self._language, self._settings, buffers)
            if links == beam.TOKENS_FULL:
                self._room_for_tokens = 4 * tokens
            elif links == beam.LINKS_FULL:
                self._links_per_frame = 4 * per_frame
            else:
                return buffers.nodes[:nodes], buffers.links[:links]

    def _final_links(self, scores: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """To a new last node. If no word ends with the last frame, the frames after the last that did are a pause."""
        frame = nodes["frame"][-1]
        latest = np.flatnonzero(nodes["frame"] == frame)
        links = np.zeros(len(latest), beam.LINK)
        links["start"], links["end"], links["word"] = latest, len(nodes), SILENT
        links["lm"] = beam.sentence_ends(self._language, nodes["history"][latest])
        pause, rest = self._network.states[PAUSE], len(scores) - frame
        links["am"] = scores[frame:, pause["emits"]].sum() + rest * pause["loop"]
        links["prior"] = rest * self._settings.frame_priors[pause["emits"]]
        return links


def _language(words: Sequence[str], lm: NgramModel | None, unknown_penalty: float) -> beam.Language:
    if lm is None:  # one unigram, which costs nothing, stands for every word
        tables = Tables(read_only(np.zeros(1, ARC)), read_only(np.zeros(2, STATE)))
        return beam.Language(tables, np.zeros(len(words), np.int32), np.zeros(len(words)), 0, 0, has_context=False)
    tokens = lm.tokens(words)
    penalties = -unknown_penalty * np.array([len(word.encode()) for word in words], float) * (tokens == UNKNOWN_TOKEN)
    return beam.Language(lm.tables, tokens, penalties, lm.start, lm.end, has_context=lm.order > 1)


def _priors(spec: LexiconSearch, tokenizer: Tokenizer, topology: Topology) -> tuple[np.ndarray, np.ndarray]:
    """[classes] for each frame, which is the HMM's way, and for each label, which is CTC's."""
    nothing = np.zeros(len(tokenizer) * topology.states_per_label + 1)
    if spec.prior is None:
        return nothing, nothing
    if topology.has_blank:
        return nothing, np.append(load_label_prior(spec.prior, tokenizer), 0.0)
    prior = read_prior(spec.prior).astype(np.float64)
    if len(prior) != len(nothing):
        raise DataError(
            f"The prior {spec.prior} has {len(prior)} values, but the model has {len(nothing)} classes. "
            "Compute the prior with this model."
        )
    return prior.clip(min=LOWEST_LOG_PRIOR), nothing
