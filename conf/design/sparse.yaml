# Five ones among 1000 Gaussian predictors with Toeplitz correlation 0.5; needs the axis n.
x: {kind: gaussian, cov: {kind: toeplitz, rho: 0.5}}
theta: {kind: sparse, p: 1000, s: 5}
noise: {kind: normal, sigma: 2}
