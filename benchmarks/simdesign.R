# The mean and the median of normal data in SimDesign. Prints the seconds, without start-up.
suppressMessages(library(SimDesign))

generate <- function(condition, fixed_objects) 1 + rnorm(condition$n)
analyse <- function(condition, dat, fixed_objects) c(mean = mean(dat), median = median(dat))
summarise <- function(condition, results, fixed_objects) colMeans((results - 1)^2)

once <- function() system.time(runSimulation(
  createDesign(n = c(16, 64, 256, 1024)), replications = 5000, generate, analyse, summarise,
  verbose = FALSE, progress = FALSE, save = FALSE
))[["elapsed"]]
runs <- as.integer(c(commandArgs(trailingOnly = TRUE), 3)[1])
cat(min(replicate(runs, once())))
