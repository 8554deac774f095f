"""One module for each command of `merope`, with `add_arguments(parser)` and `main(arguments)`.

A module is imported only when its command is named, and imports torch inside `main`, so that help is instant.
"""

COMMANDS = {
    "average": "average the weights of checkpoints",
    "dump": "print a corpus, an HDF file or a search output as JSON lines",
    "export": "write a model as ONNX, or its graph as text",
    "inspect": "list what a checkpoint holds, with statistics and non-finite values",
    "run": "run the task that config files describe",
    "score": "count the errors of hypotheses against references, as sclite does",
    "serve": "recognise audio that is sent over HTTP",
    "transcribe": "recognise audio files with a trained model",
    "tune-scales": "find the scales of named scores that give N-best lists the fewest errors",
}
"""What each command does. Its module has its name, with underscores for dashes."""
