"""Models from Hugging Face. transformers, the extra `hf`, is imported only when one is loaded."""
