"""The typed recipe, and reading it from YAML. `configs/` holds the shipped ones."""
