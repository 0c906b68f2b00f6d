"""Tokenization, WordNet, word classes and language identification."""
