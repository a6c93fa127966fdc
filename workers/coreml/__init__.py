"""Investigates Core ML models and packages."""
