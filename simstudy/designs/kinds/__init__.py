"""A module for each kind of design."""
