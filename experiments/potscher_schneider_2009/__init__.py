"""Pötscher and Schneider 2009: the adaptive lasso is far from normal, however large n is."""
