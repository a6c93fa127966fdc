"""The two steps that a pool carries out, `prepare` and `investigate`."""
