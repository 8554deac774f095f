"""Names of RETURNN that configs and steps use, for when it is not installed. `imports.py` lists them."""
