# As cdf_local.yaml, but theta stays fixed.
seed: 2009
replicates: 4000
grid:
  n: {from: 100, to: 1000000000000, num: 11, log: true, integer: true}
  theta: [-0.2, 0]
design:
  theta: [theta]
estimators:
  ols: {kind: ols}
  adaptive_lasso: {kind: adaptive_lasso, mu: n^(-1/3)}
  pretest: {kind: hard, mu: sqrt(log(n)/n)}
