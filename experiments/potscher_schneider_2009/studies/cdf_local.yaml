# The estimates of theta from which a cdf is estimated, for theta = nu/sqrt(n) near zero.
seed: 2009
replicates: 4000
grid:
  n: [100, 10000, 100000000, 1000000000000]
  nu: {from: -5.75, to: 1.75, num: 16}
design:
  theta: [nu/sqrt(n)]
estimators:
  ols: {kind: ols}
  adaptive_lasso: {kind: adaptive_lasso, mu: n^(-1/3)}
  pretest: {kind: hard, mu: sqrt(log(n)/n)}
