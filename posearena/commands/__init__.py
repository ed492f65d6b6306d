"""The Python function behind each command that runs a model."""
