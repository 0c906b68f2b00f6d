"""Provenance of cues, explanations of concepts and predictions, and comparison of runs."""
