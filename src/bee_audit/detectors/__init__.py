"""Detectors: each proposes one kind of cue for a dataset, and evaluates its cues on samples."""
