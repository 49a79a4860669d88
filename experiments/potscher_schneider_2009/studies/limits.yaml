# The sequences of sequences.yaml and three more, for four estimators, close to their limits.
defaults: [sequences, _self_]
grid:
  n: [1000000000000]
  sequence:
    zero: {theta: 0, mu: n^(-1/3)}
    conservative_zero: {theta: 0, mu: n^(-1/2)}
    conservative_fixed: {theta: 0.5, mu: n^(-1/2)}
estimators:
  lasso: {kind: lasso, mu: sequence.mu}
  hard: {kind: hard, mu: sequence.mu}
  scad: {kind: scad, mu: sequence.mu}
