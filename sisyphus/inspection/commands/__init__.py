"""The `sis` subcommands that inspect a setup: their flags, and how their answers are printed."""
