import pytest

from runtime.deploy import SpeechRecognizer
from runtime.formats.corpus import Corpus


def assert_same_transcripts(model, original, tones, times=True, **options):
    files = [utterance.audio for utterance in Corpus(tones.dev)][:3]
    found, expected = (list(SpeechRecognizer(each, **options).transcribe_all(files)) for each in (model, original))
    assert any(transcript.text for transcript in expected)
    for ours, theirs in zip(found, expected, strict=True):
        assert [each.text for each in ours.nbest] == [each.text for each in theirs.nbest]
        assert ours.nbest[0].scores == pytest.approx(theirs.nbest[0].scores, abs=1e-2)
        assert [word.text for word in ours.words] == ours.text.split()
        if times:
            assert ours.words == [pytest.approx(word, abs=1e-2) for word in theirs.words]
