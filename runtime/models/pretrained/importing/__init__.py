"""Converting a recogniser of transformers into our weights, definition and tokenizer."""
