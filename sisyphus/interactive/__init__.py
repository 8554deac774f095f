"""What the console adds to `tk`: finding, running, removing and taking over jobs by hand."""
