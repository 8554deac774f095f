"""Networks over the labels so far."""
