"""Searches for a rewrite among the rules, and verifies it."""
