"""What may be removed. `rule` decides that for every command; the other modules gather what it has to know."""
