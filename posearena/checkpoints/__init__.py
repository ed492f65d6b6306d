"""Writing, opening, migrating and exporting models."""
