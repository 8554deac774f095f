"""Operations that make a corpus from others. They pass utterances on one at a time, and copy no audio."""
