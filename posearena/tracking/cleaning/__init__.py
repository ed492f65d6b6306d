"""Finished tracks made tidy: joints reassigned and smoothed, and gaps filled."""
