# The location model at n = 40, with theta on the threshold.
seed: 2009
replicates: 100000
design:
  n: 40
  theta: [0.05]
estimators:
  adaptive_lasso: {kind: adaptive_lasso, mu: 0.05}
  lasso: {kind: lasso, mu: 0.05}
  hard: {kind: hard, mu: 0.05}
  scad: {kind: scad, mu: 0.05}
