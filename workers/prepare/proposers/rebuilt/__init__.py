"""Rebuilds a model of a few nodes from a report's words, and keeps it if the pasted error comes back."""
