"""From corpora and texts to what a model sees: import, vocabularies, datasets and batches."""
