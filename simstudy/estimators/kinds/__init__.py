"""A module for each kind of estimator."""
