# @package _global_
# The adaptive lasso and its rivals on a Toeplitz design, with two coefficients near zero.
seed: 2009
replicates: 20000
grid:
  n: [50, 200, 1000]
  gamma: [0, 1, 2]
design:
  x: {kind: exact_gram, cov: {kind: toeplitz, rho: 0.5}}
  theta: [3, 1.5, gamma/sqrt(n), gamma/sqrt(n)]
  noise: {kind: normal, sigma: 1}
estimators:
  ols: {kind: ols}
  lasso: {kind: lasso, mu: n^(-1/3)}
  adaptive: {kind: adaptive_lasso, mu: n^(-1/3)}
  adaptive_cv: {kind: adaptive_lasso, mu: {kind: cv, folds: 10}}
  scad: {kind: scad, mu: n^(-1/3)}
intervals:
  naive: {kind: naive, level: 0.95}
