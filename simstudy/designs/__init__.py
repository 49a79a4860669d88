"""Designs: each draws a block of replicates."""
