"""Whole datasets on disk: generating, checking and downloading them."""
