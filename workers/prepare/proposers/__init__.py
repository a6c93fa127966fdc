"""One module for each way of proposing a candidate. Each says what it changed, as a Deviation."""
