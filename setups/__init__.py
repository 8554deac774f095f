"""Experiments, one short file each. Run one with `sis manager setups/NAME.py`."""
