"""Adapters that expose a user model as class probabilities in the dataset's class order."""
