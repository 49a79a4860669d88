# Four fixed predictors with Toeplitz correlation 0.5; needs the axes n and gamma.
x: {kind: exact_gram, cov: {kind: toeplitz, rho: 0.5}}
theta: [3, 1.5, gamma/sqrt(n), gamma/sqrt(n)]
noise: {kind: normal, sigma: 1}
