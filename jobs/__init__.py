"""Jobs for speech experiments. Each writes a readable config and runs the runtime on it."""

__all__: list[str] = []
