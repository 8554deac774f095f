"""The argument that names the encoding of a text file."""


def encoding(name: str) -> str:
    """A `type` for argparse, which reports a ValueError as an "invalid encoding value"."""
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(name) from None
    return name
