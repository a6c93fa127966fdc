"""Decides whether a backend is wrong, and where."""
