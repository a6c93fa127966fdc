"""Drives the pipeline from GitHub Actions: three jobs that share one folder, with no database or broker."""
