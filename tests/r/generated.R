# `Rscript tests/r/generated.R tests/data/r-values.json`: R's analyses of generated tables, which the Rust tests keep.

source("tests/r/suite.R")
set.seed(22)

with_gaps <- function(data, columns) {
  for (column in columns) data[sample(nrow(data), 2), column] <- NA
  data
}
means <- function(of, ...) list(list(of = of, ...))

n <- 90
rows <- data.frame(
  arm = sample(c("placebo", "low", "high"), n, TRUE, c(3, 2, 2)), site = sample(1:2, n, TRUE), x = round(runif(n, 1, 9), 2),
  z = round(rnorm(n), 3), ill = runif(n) < 0.4, w = sample(1:3, n, TRUE), trials = sample(4:12, n, TRUE)
)
linear <- with(rows, 0.7 * (arm == "high") + 0.3 * (site == 2) + 0.15 * (x - 5) - 0.3 * z)
rows <- within(rows, {
  `dry mass` <- round(10 + 2 * linear + rnorm(n), 3)
  cured <- ifelse(runif(n) < plogis(linear), "yes", "no")
  hits <- rbinom(n, trials, plogis(linear))
  count <- rpois(n, trials * exp(linear - 1))
  ticks <- rnbinom(n, mu = exp(1 + linear), size = 2)
  grade <- cut(linear + rlogis(n), c(-Inf, -0.5, 0.6, 1.5, Inf), c("none", "mild", "clear", "severe"))
  entry <- round(runif(n, 0, 3))
  time <- entry + ceiling(12 * rexp(n, exp(linear)))
  status <- 1 + (runif(n) < 0.75)
  family <- sample(30, n, TRUE)
})
use("rows", with_gaps(rows, c("arm", "x", "dry mass", "status")))
model("`dry mass` ~ arm * factor(site) + x", means = c(means("arm", within = I("site")), means("arm", adjustment = "holm")))
model("`dry mass` ~ arm + ns(x, df = 3) + poly(z, 2) + ill", weights = "w", reference = list(arm = "placebo"))
model("log(`dry mass`) ~ (scale(x) + ill + z)^2 - ill:z + I(x^2/10) + sqrt(w)")
model("`dry mass` ~ arm/x - 1", anova = FALSE)
model("x ~ arm + I(arm == \"low\") + z")
model("cured ~ arm * ill + x", "binomial", means = means("arm"))
model("cbind(hits, trials - hits) ~ arm + log(x)", "binomial")
model("count ~ arm + z + offset(log(trials))", "poisson", means = means("arm", control = "placebo"))
model("ticks ~ arm + x", "negative_binomial")
model("grade ~ arm + z", "ordinal", order = c("none", "mild", "clear", "severe"), means = means("arm"))
model("Surv(time, status) ~ arm + x + strata(site)", "cox", means = means("arm"))
model("Surv(entry, time, status == 2) ~ ill + z + cluster(family)", "cox", anova = FALSE)
model("Surv(time, status - 1) ~ ill + z", "cox", weights = "w", anova = FALSE)
survival("Surv(time, status) ~ arm", c(5, 10))
survival("Surv(time, status) ~ ill + strata(site)", 8)
counts("chi_squared", "cured", "ill")
counts("chi_squared", "grade", "arm", count = "w")
counts("fisher", "cured", "ill")
counts("fisher", "grade", "site")
counts("mantel_haenszel", "cured", "ill", "arm")
counts("mantel_haenszel", "grade", "ill", "site")
counts("chi_squared", "arm", shares = list(high = 1, low = 1, placebo = 2))
counts("fisher", "cured", shares = list(no = 1, yes = 3))
for (test in c("pearson", "spearman", "kendall")) values(test, "count", "x")
values("ranks", "count", group = "arm")
values("ranks", "count", group = "ill")
values("equivalence", "dry mass", group = "ill", margin = 1)
screen("sqrt(.) ~ ill + x", c("count", "ticks", "hits"), "illTRUE")

even <- data.frame(arm = rep(c("a", "b", "c", "d"), c(7, 5, 6, 7)), before = round(rnorm(25), 4))
even <- within(even, after <- round(before + 0.4 + rep(c(0, 0.5, 1.5, 0), c(7, 5, 6, 7)) + c(scale(sin(2.4 * 1:25))), 4))
use("even", within(even, {
  change <- after - before
  half <- rep(1:2, length.out = 25)
  was <- before > 0
  is <- after > 0
}))
model("change ~ arm", means = c(means("arm"), means("arm", control = "a")), is_plain = TRUE)
values("mean", "after", "before")
values("ranks", "after", "before")
values("ranks", "after", group = "half")
values("equivalence", "before", constant = 0.1, margin = 0.6)
values("kendall", "after", "before")
counts("mcnemar", "is", "was")

visits <- expand.grid(day = 0:5, mouse = 1:18)
visits <- within(visits, {
  cage <- (mouse - 1) %/% 3 + 1
  diet <- c("chow", "fat", "sugar")[mouse %% 3 + 1]
  rater <- sample(letters[1:7], length(day), TRUE)
  linear <- rnorm(18)[mouse] + 1.5 * rnorm(6)[cage] + (0.3 + 0.4 * rnorm(18)[mouse]) * day + (diet == "fat")
  mass <- round(20 + linear + rnorm(7)[factor(rater)] + rnorm(length(day)), 2)
  awake <- rbinom(length(day), 1, plogis(0.7 * (linear - mean(linear))))
  bites <- rpois(length(day), exp(1 + 0.3 * (linear - mean(linear))))
  fleas <- rnbinom(length(day), mu = exp(1.5 + 0.4 * (linear - mean(linear))), size = 3)
  noise <- round(rnorm(length(day)), 2)
  noise <- noise - round(0.9 * ave(noise, mouse), 2)
  rm(linear)
})
use("visits", with_gaps(visits[-sample(nrow(visits), 9), ], c("mass", "diet")))
model("mass ~ diet * day + (day | mouse)", means = means("diet", at = list(day = I(5))))
model("mass ~ diet + day + (day || mouse) + (1 | rater)")
model("mass ~ diet + factor(day) + (1 | cage/mouse)")
model("noise ~ day + (1 | mouse)")
model("awake ~ day + diet + (1 | mouse)", "binomial")
model("bites ~ diet + day + (1 | cage/mouse)", "poisson", means = means("diet"))
model("fleas ~ day + (1 | mouse)", "negative_binomial", anova = FALSE)
use("blocks", subset(visits, day < 4, c(day, mouse, mass)))
values("ranks", "mass", group = "day", unit = "mouse", paired = TRUE)

# Enough levels of both factors for the factorisation to have its dense corner.
ratings <- data.frame(judge = sample(60, 600, TRUE), wine = sample(45, 600, TRUE), late = sample(0:1, 600, TRUE))
use("ratings", within(ratings, score <- round(rnorm(60)[judge] + rnorm(45)[wine] + 0.3 * late + rnorm(600), 1)))
model("score ~ late + (1 | judge) + (1 | wine)")

doses <- expand.grid(dose = c(0.1, 0.2, 0.5, 1, 2, 5, 10, 20), strain = c("mutant", "wild"))
use("doses", within(doses, rate <- round(c(80, 100)[strain] * dose / (c(2, 1)[strain] + dose) + rnorm(16, 0, 2), 2)))
curves("top * dose / (half + dose)", "rate", "strain", list(top = 90, half = 1))
curves("top * dose / (half + dose)", "rate", "strain", list(top = 90, half = 1), "top")

write_suite(commandArgs(TRUE)[1])
