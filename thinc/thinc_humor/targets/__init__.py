"""Prediction targets: binary, multiclass, regression and pairwise."""
