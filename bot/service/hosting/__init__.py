"""What `whichop serve` runs around the listener: child processes, a private Redis, health and metrics."""
