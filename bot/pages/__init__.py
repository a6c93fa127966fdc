"""The pages: one for each run, at an address that cannot be guessed, and that of a replay."""
