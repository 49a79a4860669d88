"""Exact and limiting laws of thresholding estimators in the orthogonal model, `X'X = nI`."""

from simstudy.theory.asymptotics import Limit, Regime, limit, regime
from simstudy.theory.confidence import Infimum, coverage, infimal_coverage, shortest_half_length
from simstudy.theory.correlated import knight_fu
from simstudy.theory.finite_sample import Law, law
from simstudy.theory.limit_laws import LimitLaw
from simstudy.theory.rules import KINDS, threshold

__all__ = [
    "KINDS",
    "Infimum",
    "Law",
    "Limit",
    "LimitLaw",
    "Regime",
    "coverage",
    "infimal_coverage",
    "knight_fu",
    "law",
    "limit",
    "regime",
    "shortest_half_length",
    "threshold",
]
