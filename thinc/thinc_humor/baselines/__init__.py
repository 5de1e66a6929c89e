"""Baseline and benchmark models, which are scored next to the detector."""
