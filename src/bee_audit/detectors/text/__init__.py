"""Detectors for texts."""
