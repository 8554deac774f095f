"""A job's folder: its markers, locks and usage, and the states that follow from them."""
