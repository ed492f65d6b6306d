"""The processes of one `fit` or `predict`, and the work that they share."""
