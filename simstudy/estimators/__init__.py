"""Estimators: the kinds and their tuning rules."""
