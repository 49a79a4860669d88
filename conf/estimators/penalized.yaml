# Least squares, the lasso, the adaptive lasso and SCAD, at mu = n^(-1/3).
ols: {kind: ols}
lasso: {kind: lasso, mu: n^(-1/3)}
adaptive: {kind: adaptive_lasso, mu: n^(-1/3)}
scad: {kind: scad, mu: n^(-1/3)}
