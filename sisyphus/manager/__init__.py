"""Running what is missing: the loop, submitting, repairs and drift, and what is said about them."""
