# The adaptive lasso in the location model, as theta and mu move with n.
seed: 2009
replicates: 20000
grid:
  n: [1, 10, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 50000, 500000, 1000000]
  sequence:
    fixed: {theta: 0.5, mu: n^(-1/3)}
    collapse: {theta: 2*n^(-1/2), mu: n^(-1/3)}
    escape: {theta: n^(-1/5), mu: n^(-1/5)}
    shifted: {theta: 0.5, mu: n^(-1/4)}
    conservative: {theta: n^(-1/2), mu: n^(-1/2) + n^(-3/4)}
design:
  theta: [sequence.theta]
estimators:
  adaptive_lasso: {kind: adaptive_lasso, mu: sequence.mu}
