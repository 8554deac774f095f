"""Reading config files."""
