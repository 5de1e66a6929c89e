"""The forward passes of the one-pass tool. Every module here imports torch, so import them lazily."""
