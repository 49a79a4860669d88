# Tibshirani's eight Gaussian predictors with Toeplitz correlation 0.5; needs the axis n.
x: {kind: gaussian, cov: {kind: toeplitz, rho: 0.5}}
theta: [3, 1.5, 0, 0, 2, 0, 0, 0]
noise: {kind: normal, sigma: 1}
