"""A route is how a reporter takes a module to a backend: trace or export it, convert it, run it.

Each gives its steps as source, which trials and the repro both run, so the two cannot drift apart.
"""
