"""The transcripts of a batch, for a model whose labels are phones."""

from runtime.data.batch import WORDS, Batch
from runtime.kernels import Automata, ctc_automata
from runtime.kernels.automata.words import Transcript, ctc_word_automata
from runtime.text.tokenizer import Tokenizer
from runtime.transfers import to_host


def pronounced(batch: Batch, tokenizer: Tokenizer) -> list[Transcript] | None:
    """All variants of each word. None unless the batch was made through a lexicon."""
    if tokenizer.phones is None or WORDS not in batch.data:
        return None
    words, lengths = to_host((batch.data[WORDS], batch.lengths[WORDS]))
    rows = zip(words.tolist(), lengths.tolist(), strict=True)
    return [[tokenizer.phones.variants(word) for word in row[:length]] for row, length in rows]


def ctc_alignments(batch: Batch, tokenizer: Tokenizer, blank: int) -> Automata:
    """Their positions count the batch's labels, or its words if it was made through a lexicon."""
    if (transcripts := pronounced(batch, tokenizer)) is None:
        return ctc_automata(batch.targets, batch.target_lengths, blank)
    return ctc_word_automata(transcripts, blank)
