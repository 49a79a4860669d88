# Coverage of the shortest honest intervals; m is sqrt(n) mu and nu is sqrt(n) theta.
seed: 2009
replicates: 20000
grid:
  m: [2]
  nu: {from: 2.5, to: 7.5, num: 11}
design:
  n: 100
  theta: [nu/sqrt(n)]
estimators:
  hard: {kind: hard, mu: m/sqrt(n)}
  adaptive_lasso: {kind: adaptive_lasso, mu: m/sqrt(n)}
  lasso: {kind: lasso, mu: m/sqrt(n)}
  ols: {kind: ols}
intervals:
  shortest: {kind: shortest, level: 0.95}
