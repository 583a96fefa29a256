# A robust regression of a few milliseconds, which simstudy and SimDesign both run.
truth <- function() 2

observe <- function(theta, n) {
  x <- rnorm(n)
  data.frame(x = x, group = factor(sample(3, n, replace = TRUE)), y = theta * x + rt(n, 3))
}

fit <- function(data) {
  model <- MASS::rlm(y ~ x + group, data, maxit = 100)
  c(estimate = coef(model)[["x"]], se = sqrt(vcov(model)["x", "x"]))
}

# `Rscript robust_fit.R REPLICATES` prints SimDesign's seconds, without start-up.
if (sys.nframe() == 0) {
  suppressMessages(library("SimDesign"))
  fit(observe(truth(), 200))
  seconds <- system.time(runSimulation(
    createDesign(n = 200), as.integer(commandArgs(TRUE)),
    function(condition, fixed_objects) observe(truth(), condition$n),
    function(condition, dat, fixed_objects) fit(dat),
    function(condition, results, fixed_objects) c(bias = mean(results$estimate) - truth()),
    verbose = FALSE, progress = FALSE, save = FALSE
  ))
  cat(seconds[["elapsed"]])
}
