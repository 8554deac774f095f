"""What is computed on a word lattice: its best sentences, posteriors, the oracle path, and another LM's scores."""
