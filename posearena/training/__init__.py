"""One training run: its stages, callbacks, loggers and folder."""
