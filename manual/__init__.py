"""What builds the manual's site from README.md, docs/ and the code. It is not installed with Merope."""
