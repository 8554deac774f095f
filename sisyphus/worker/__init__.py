"""Running one task: the attempt, its processes and nodes, and the records of what it read."""
