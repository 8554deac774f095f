"""The report of an experiment: one page that needs no other file, its table in other formats, and JSON."""
