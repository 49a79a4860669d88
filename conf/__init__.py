"""Hydra groups that ship with simstudy."""
