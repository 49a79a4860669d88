# @package _global_
# Thresholding a normal mean, as theta and mu move; every law here is known exactly.
seed: 2009
replicates: 10000
grid:
  mu: [0.1, 0.2, 0.3]
  theta: {from: 0, to: 1, num: 21}
design:
  n: 100
  theta: [theta]
estimators:
  ols: {kind: ols}
  lasso: {kind: lasso, mu: mu}
  hard: {kind: hard, mu: mu}
  adaptive: {kind: adaptive_lasso, mu: mu}
  scad: {kind: scad, mu: mu}
intervals:
  naive: {kind: naive, sigma: known}
  shortest: {kind: shortest}
