# Huber's M-estimate of the slope. `data` arrives as a data.frame.
huber <- function(data) {
  fit <- MASS::rlm(y ~ x, data, maxit = 100)
  coef(fit)[["x"]]
}
