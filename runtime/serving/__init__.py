"""Recognition of single recordings, from the command line or over HTTP."""
