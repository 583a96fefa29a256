# The t-test's sample size for 80% power by SimSolve, with its defaults. Prints the replicates
# that each effect took, and then the seconds without start-up.
suppressMessages(library(SimDesign))

generate <- function(condition, fixed_objects) {
  list(first = rnorm(condition$n), second = rnorm(condition$n, condition$effect))
}
analyse <- function(condition, dat, fixed_objects) {
  n <- condition$n
  t <- (mean(dat$second) - mean(dat$first)) / sqrt((var(dat$first) + var(dat$second)) / n)
  c(p = 2 * pt(-abs(t), 2 * n - 2))
}
summarise <- function(condition, results, fixed_objects) c(power = mean(results < 0.05))

set.seed(1)
seconds <- system.time(solved <- SimSolve(
  createDesign(n = NA, effect = c(0.2, 0.5, 0.8)), b = 0.8, interval = c(10, 500),
  generate = generate, analyse = analyse, summarise = summarise, verbose = FALSE, save = FALSE
))[["elapsed"]]
cat("\n", sapply(attr(solved, "roots"), function(root) root$total.replications), seconds)
