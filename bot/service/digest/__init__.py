"""Runs the weekly digest on the stored cases, and posts it."""
