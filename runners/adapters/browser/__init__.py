"""Runs JavaScript backends in Chromium, inside the sandbox."""
