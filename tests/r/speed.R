# `Rscript tests/r/speed.R PROGRAM FOLDER`: times the crate's `evaluate` beside R, each from the file to its result.

suppressMessages(library(lme4))
program <- commandArgs(TRUE)[1]
file <- file.path(commandArgs(TRUE)[2], "timed.csv")

# Processor time, which other work on the machine disturbs least.
seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self", "user.child", "sys.child")])

race <- function(name, least, data, capability, inputs, in_r) {
  write.csv(data, file, row.names = FALSE)
  arguments <- shQuote(c(capability, file, jsonlite::toJSON(inputs, auto_unbox = TRUE)))
  ours <- seconds(stopifnot(system2(program, arguments, stdout = paste0(file, ".json")) == 0))
  theirs <- seconds(in_r(read.csv(file)))
  cat(sprintf("| %s | %.2f | %.1f | %.0f |\n", name, ours, theirs, theirs / ours))
  theirs / ours >= least
}

cat("\n| Task | Seconds | Seconds in R | Times as fast |\n| --- | --- | --- | --- |\n")
formula <- "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
mixed <- race("InstEval", 5, InstEval, "model.fit", list(formula = formula), function(data) summary(lmer(formula, data)))

set.seed(1)
samples <- data.frame(group = rep(c("control", "treated"), 24), batch = rep(c("a", "b", "c"), each = 16), age = round(runif(48, 20, 70)))
screen <- cbind(samples, matrix(round(rnorm(48 * 20000, 8), 3), 48, dimnames = list(NULL, paste0("g", 1:20000))))
loop <- function(data) {
  design <- data[1:3]
  one <- function(y) coef(summary(lm(y ~ group + batch + age, design)))["grouptreated", 4]
  p.adjust(vapply(data[-(1:3)], one, 0), "BH")
}
screened <- race("20,000 outcomes of 48 samples", 20, screen, "model.screen", list(formula = ". ~ group + batch + age"), loop)
if (!mixed || !screened) stop("a task is slower than its target of 5 and 20 times R's speed")
