"""Intervals around the estimates."""
