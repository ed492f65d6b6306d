"""Identities over the whole video: tracklets, joined into tracks."""
