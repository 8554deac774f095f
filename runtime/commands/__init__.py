"""One module for each command of `merope`, with `add_arguments(parser)` and `main(arguments)`.

A module is imported only when its command is named, and imports torch inside `main`, so that help is instant.
"""

COMMANDS = {
    "dump": "print a corpus, an HDF file or a search output as JSON lines",
    "run": "run the task that config files describe",
    "score": "count the errors of hypotheses against references, as sclite does",
    "tune-scales": "find the scales of named scores that give N-best lists the fewest errors",
}
"""What each command does. Its module has its name, with underscores for dashes."""
