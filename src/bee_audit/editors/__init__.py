"""Editors add a cue to samples, or remove it, without changing the true label."""
