"""Encoders, probes, NLI and language models, user classifiers, and the runtime that executes them."""
