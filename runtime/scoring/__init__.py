"""Error rates with the counts of NIST's sclite, and the statistics that say how far to trust them."""
