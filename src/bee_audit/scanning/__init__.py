"""The scan: detect cues, count them by class, score them, and select findings."""
