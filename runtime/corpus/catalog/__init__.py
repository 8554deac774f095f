"""The corpora that the shipped setups use: how each is fetched or made, and turned into corpus files."""
