"""Collect evidence on whether a model's predictions depend on a finding's cue."""
