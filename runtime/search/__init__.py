"""Finding the best label sequences under a model and whatever is fused with it. docs/search.md gives the overview."""
