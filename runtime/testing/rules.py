"""How a contract test fails."""


def require(holds: object, rule: str) -> None:
    """Unlike `assert`, this is not left out by `python -O`."""
    if not holds:
        raise AssertionError(rule)
