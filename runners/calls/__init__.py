"""The host's end of a guest: a backend, the toolbox, and how a trial ended."""
