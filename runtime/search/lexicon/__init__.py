"""The search through a lexicon, for CTC and the HMM: its words, their prefix tree, the beam, and the paths found."""
