"""From corpora and texts to what a model sees: datasets, transforms, batching and loading."""
