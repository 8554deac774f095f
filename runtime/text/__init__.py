"""From words to labels and back, their normalisation, and n-grams."""
