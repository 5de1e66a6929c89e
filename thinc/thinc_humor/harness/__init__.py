"""Composition, execution and tracking of runs, with Hydra, MLflow and Optuna."""
