# Prints glmnet's CPU seconds per replicate. Arguments: x seconds n sigma folds min_ratio theta...
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- as.numeric(arguments[-1])
seconds <- numbers[1]; n <- numbers[2]; sigma <- numbers[3]; folds <- numbers[4]
theta <- numbers[-(1:5)]; p <- length(theta)
upper <- chol(0.5^abs(outer(1:p, 1:p, "-")))
exact <- arguments[1] == "exact_gram"
if (exact) {
  fixed <- sqrt(p) * upper[rep(1:p, n / p), ]
  pilot <- solve(crossprod(fixed), t(fixed))
}

one_replicate <- function() {
  x <- if (exact) fixed else matrix(rnorm(n * p), n) %*% upper
  y <- drop(x %*% theta) + sigma * rnorm(n)
  if (exact) x <- x * rep(abs(drop(pilot %*% y)), each = n)
  if (folds == 0) {
    glmnet(x, y, lambda = n^(-2 / 3), intercept = FALSE, standardize = FALSE)$beta
  } else {
    cv.glmnet(x, y, foldid = rep(1:folds, each = n / folds), lambda.min.ratio = numbers[5],
              intercept = FALSE, standardize = FALSE)$lambda.min
  }
}

cpu <- function() sum(proc.time()[1:2])
set.seed(1)
invisible(one_replicate())
started <- cpu(); count <- 0
while (count < 5 || cpu() - started < seconds) {
  one_replicate()
  count <- count + 1
}
cat((cpu() - started) / count)
