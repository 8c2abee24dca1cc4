# `Rscript tests/r/speed.R PROGRAM FOLDER`: times a study beside R, each from the file to its result.
# Both programs have started, and each time is the least of three on the clock.

suppressMessages(library(lme4))
program <- commandArgs(TRUE)[1]
folder <- tempfile(tmpdir = commandArgs(TRUE)[2])
dir.create(folder)
file <- file.path(folder, "timed.csv")
agent <- function(...) {
  stopifnot(system2(program, shQuote(c("--data-dir", file.path(folder, "data"), "--json", ...)), stdout = FALSE) == 0)
}
seconds <- function(work) system.time(work)[["elapsed"]]

race <- function(name, least, data, capability, inputs, in_r) {
  contract <- file.path(folder, "contract.json")
  step <- list(capability = capability, inputs = inputs, artifact_inputs = list(table = "data"))
  fields <- list(objective = name, inputs = list(data = file), capabilities = list("evaluate.model"), steps = list(step))
  jsonlite::write_json(fields, contract, auto_unbox = TRUE)
  round <- function(number) {
    # Another order of rows makes another file, of which nothing is cached.
    write.csv(data[c(number:nrow(data), seq_len(number - 1)), ], file, row.names = FALSE)
    c(seconds(agent("run", contract)), seconds(in_r(read.csv(file))))
  }
  times <- apply(vapply(1:3, round, c(0, 0)), 1, min)
  cat(sprintf("| %s | %.2f | %.1f | %.1f |\n", name, times[1], times[2], times[2] / times[1]))
  times[2] / times[1] >= least
}

agent("runs")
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
agent("stop")
unlink(folder, recursive = TRUE)
if (!mixed || !screened) stop("a task is slower than its target of 5 and 20 times R's speed")
