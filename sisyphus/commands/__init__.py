"""One module for each command of `sis`: its flags, and how its answer is printed."""
