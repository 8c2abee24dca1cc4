# Collects R's values for analyses, as a suite that the models crate is held against. `real.R` and `generated.R` list them.

suppressMessages({
  library(survival)
  library(splines)
  library(lmerTest)
  library(emmeans)
})
invisible(Sys.setlocale("LC_COLLATE", "C"))
emm_options(lmer.df = "satterthwaite", lmerTest.limit = 1e6, msg.interaction = FALSE, msg.nesting = FALSE)

# An error is relative to the value or, for an estimate near zero, to its standard error. Where R's search stops early by
# default, its values are taken twice: so, and with the search run to its end.
tolerances <- list(
  "counts and names" = 0,
  "lm" = 1e-6, "glm" = 1e-6, "glm.nb" = 1e-6, "coxph" = 1e-6,
  "polr, converged" = 1e-5, "polr, default" = 2e-3,
  "lmer, converged" = 1e-4, "lmer, default" = 2e-3,
  "glmer, converged" = 1e-3, "glmer, default" = 2e-2,
  "anova" = 1e-6, "anova of mixed and ordinal models" = 1e-3,
  "means" = 1e-6, "means of mixed and ordinal models" = 1e-3,
  "Tukey and Dunnett" = 1e-4,
  "classical tests" = 1e-6, "Fisher's odds ratio" = 1e-3,
  "nls" = 1e-5, "screens" = 1e-6,
  "at least: p and upper limits" = 1e-3, "at most: lower limits" = 1e-3
)

tables <- list()
cases <- list()
expected <- list()

# Both sides read the same text, so R's factors are those that the text gives.
use <- function(name, data) {
  text <- capture.output(write.csv(as.data.frame(data), row.names = FALSE, na = "", quote = TRUE))
  tables[[name]] <<- paste0(paste(text, collapse = "\n"), "\n")
  current <<- name
  d <<- read.csv(text = text, check.names = FALSE, stringsAsFactors = TRUE, na.strings = "")
  invisible(d)
}

# `path` is a list of keys, of which some may be as many as the values.
expect <- function(kind, path, values, floor = 0) {
  keys <- lapply(path, function(key) gsub("/", "~1", gsub("~", "~0", key, fixed = TRUE), fixed = TRUE))
  pointers <- do.call(paste, c(list(""), keys, sep = "/"))
  values <- as.numeric(values)
  sizes <- pmax(abs(values), floor, 1e-300)
  for (at in which(is.finite(values))) {
    expected[[kind]] <<- c(expected[[kind]], list(list(pointers[at], values[at], signif(sizes[at], 3))))
  }
}

expect_cautious <- function(path, p = NULL, low = NULL, high = NULL) {
  if (!is.null(p)) expect("at least: p and upper limits", c(path, "p"), p, 0.01)
  if (!is.null(low)) {
    expect("at most: lower limits", c(path, "low"), low, high - low)
    expect("at least: p and upper limits", c(path, "high"), high, high - low)
  }
}

finish <- function(capability, inputs) {
  cases[[length(cases) + 1]] <<- list(table = current, capability = capability, inputs = Filter(length, inputs), expected = expected)
  expected <<- list()
}

write_suite <- function(file) {
  json <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE, digits = I(10))
  entries <- function(values) paste0("\"", names(values), "\":", sapply(values, json), collapse = ",\n")
  parts <- c("{\"tolerances\":", json(tolerances), ",\n\"tables\":{\n", entries(tables), "},\n\"cases\":[\n")
  cat(parts, paste(sapply(cases, json), collapse = ",\n"), "]}\n", sep = "", file = file)
}

quietly <- function(value) suppressMessages(suppressWarnings(value))

fit_in_r <- function(formula, family, data, weights, converged) {
  arguments <- Filter(length, list(formula, data = data, weights = if (length(weights)) as.numeric(data[[weights]])))
  with_control <- function(control) c(arguments, if (converged) list(control = control))
  bobyqa <- list(rhoend = 1e-11, maxfun = 1e5)
  laplace <- glmerControl(optimizer = "bobyqa", optCtrl = bobyqa, tolPwrss = 1e-12)
  quietly(switch(paste(family, length(lme4::findbars(formula)) > 0),
    "gaussian FALSE" = do.call("lm", arguments),
    "gaussian TRUE" = do.call("lmer", with_control(lmerControl(optimizer = "bobyqa", optCtrl = bobyqa))),
    "negative_binomial FALSE" = do.call(MASS::glm.nb, arguments),
    "negative_binomial TRUE" = if (!converged) do.call(glmer.nb, arguments) else {
      # glmer.nb fails under a tight control, so its search for theta is repeated here.
      at <- function(logarithm) do.call("glmer", c(with_control(laplace), list(family = MASS::negative.binomial(exp(logarithm)))))
      at(optimize(function(logarithm) logLik(at(logarithm)), c(0, 3), maximum = TRUE, tol = 1e-5)$maximum)
    },
    "ordinal FALSE" = {
      control <- list(reltol = 1e-16, maxit = 1e4)
      rough <- do.call(MASS::polr, c(with_control(control), Hess = TRUE))
      # Its curvature comes from differences, whose step must suit each coefficient.
      control$ndeps <- 1e-3 * sqrt(diag(solve(rough$Hessian)))
      do.call(MASS::polr, c(with_control(control), Hess = TRUE))
    },
    "cox FALSE" = do.call("coxph", c(arguments, model = TRUE)),
    "binomial FALSE" = ,
    "poisson FALSE" = do.call("glm", c(arguments, family = family)),
    do.call("glmer", c(with_control(laplace), family = family))
  ))
}

expect_terms <- function(kind, model, is_rough) {
  table <- quietly(coef(summary(model)))
  table <- table[!is.na(table[, 1]), , drop = FALSE]
  stderr <- table[, intersect(c("robust se", "se(coef)", "Std. Error"), colnames(table))[1]]
  df <- if ("df" %in% colnames(table)) table[, "df"] else if (class(model)[1] == "lm") rep(df.residual(model), nrow(table))
  path <- list("terms", rownames(table))
  expect(kind, c(path, "value"), table[, 1], stderr * if (kind %in% c("lm", "glm", "coxph")) 1e-3 else 1)
  expect(kind, c(path, "stderr"), stderr)
  expect(kind, c(path, "df"), df)
  if (is_rough) return()
  expect("counts and names", list("terms"), nrow(table))
  df <- if (is.null(df)) Inf else df
  reach <- qt(0.975, df) * stderr
  expect_cautious(path, 2 * pt(-abs(table[, 1] / stderr), df), table[, 1] - reach, table[, 1] + reach)
}

expect_variances <- function(kind, model) {
  parts <- as.data.frame(VarCorr(model))
  groups <- sub("\\.[0-9]$", "", parts$grp)
  is_sd <- is.na(parts$var2) & groups != "Residual"
  expect(kind, list("variances", groups[is_sd], "sd", parts$var1[is_sd]), parts$sdcor[is_sd], sigma(model))
  is_pair <- !is.na(parts$var2)
  if (any(is_pair) && !isSingular(model)) {
    expect(kind, list("variances", groups[is_pair], "correlations", paste0(parts$var1, ", ", parts$var2)[is_pair]), parts$sdcor[is_pair], 1)
  }
}

# car's table for a Cox model is not that of the likelihood ratios where there are strata, so they are worked out here.
cox_ratios <- function(model) {
  labels <- attr(terms(model), "term.labels")
  without <- function(dropped) update(model, as.formula(paste(c(". ~ .", dropped), collapse = " - ")))
  ratio <- function(term) {
    others <- Filter(function(other) other != term && all(strsplit(term, ":")[[1]] %in% strsplit(other, ":")[[1]]), labels)
    both <- list(without(others), without(c(others, term)))
    found <- c(-2 * diff(sapply(both, logLik)), -diff(sapply(both, function(fit) length(coef(fit)))))
    data.frame(Chisq = found[1], Df = found[2], p = pchisq(found[1], found[2], lower.tail = FALSE), row.names = term)
  }
  do.call(rbind, lapply(labels[!startsWith(labels, "strata(")], ratio))
}

expect_anova <- function(kind, model, summed) {
  for (type in 2:3) {
    if (type == 3 && is.null(summed)) next
    former <- options(contrasts = c(if (type == 2) "contr.treatment" else "contr.sum", "contr.poly"))
    table <- quietly(if (inherits(model, "coxph")) cox_ratios(model) else car::Anova(if (type == 2) model else summed, type = type))
    options(former)
    table <- table[!rownames(table) %in% c("(Intercept)", "Residuals") & table$Df > 0, ]
    statistic <- table[[intersect(c("F value", "LR Chisq", "Chisq"), names(table))[1]]]
    path <- list("anova", paste0("type_", type), rownames(table))
    expect(kind, c(path, "statistic"), if (inherits(model, "lmerMod")) statistic / table$Df else statistic, 1)
    expect("counts and names", c(path, "df"), table$Df)
    expect(kind, c(path, "sum_of_squares"), table[["Sum Sq"]], if (class(model)[1] == "lm") sigma(model)^2 else 0)
    # car's test of a mixed model is chi-squared, and an F test is the more cautious one only in the tail.
    expect_cautious(path, pmin(table[[ncol(table)]], if (inherits(model, "lmerMod")) 0.3 else 1))
    if (type == 3 && inherits(model, "lmerMod")) {
      expect(kind, c(path, "denominator_df"), quietly(anova(model))[rownames(table), "DenDF"])
    }
  }
}

# The chance that the largest of some t statistics is this far from zero.
largest_chance <- function(statistic, df, correlation) {
  inside <- function(limit) mvtnorm::pmvnorm(rep(-limit, nrow(correlation)), rep(limit, nrow(correlation)), corr = correlation, algorithm = mvtnorm::Miwa())
  1 - integrate(function(share) sapply(abs(statistic) * sqrt(qchisq(share, df) / df), inside), 0, 1, rel.tol = 1e-7)$value
}

# With `is_plain`, nothing widens the intervals, so the adjusted ones must equal R's.
expect_means <- function(kind, model, data, means, index, is_plain) {
  at <- lapply(means$at, unlist)
  grid <- quietly(emmeans(model, means$of, by = unlist(means$within), at = at, data = data, offset = 0, nesting = NULL))
  groups <- max(1, nrow(grid@grid) / length(grid@levels[[means$of]]))
  path <- function(part, names) list("means", index, "groups", rep(seq_len(groups) - 1, each = length(names)), part, names)
  levels <- as.character(grid@levels[[means$of]])
  found <- quietly(summary(grid, type = "link"))
  if (!inherits(model, "coxph")) {
    expect(kind, c(path("means", levels), "value"), found$emmean, found$SE)
    expect(kind, c(path("means", levels), "stderr"), found$SE)
  }
  pairs <- if (is.null(means$control)) combn(levels, 2) else rbind(as.character(means$control), setdiff(levels, means$control))
  weights <- lapply(seq_len(ncol(pairs)), function(at) (levels == pairs[2, at]) - (levels == pairs[1, at]))
  contrasts <- contrast(grid, setNames(weights, seq_along(weights)), adjust = "none")
  found <- quietly(summary(contrasts, type = "link"))
  own <- path("contrasts", paste(pairs[2, ], "-", pairs[1, ]))
  expect(kind, c(own, "value"), found$estimate, found$SE)
  expect(kind, c(own, "stderr"), found$SE)
  expect(kind, c(own, "df"), if (inherits(model, c("lmerMod")) || class(model)[1] == "lm") found$df)
  statistic <- found$estimate / found$SE
  adjusted <- if (identical(means$adjustment, "holm")) {
    quietly(summary(contrasts, adjust = "holm"))$p.value
  } else if (is.null(means$control)) {
    if (is_plain) expect("Tukey and Dunnett", c(own, "high"), found$estimate + found$SE * qtukey(0.95, length(levels), found$df) / sqrt(2), found$SE)
    ptukey(abs(statistic) * sqrt(2), length(levels), found$df, lower.tail = FALSE)
  } else if (is_plain) {
    correlation <- cov2cor(vcov(contrasts))[seq_along(weights), seq_along(weights)]
    mapply(largest_chance, statistic, found$df, MoreArgs = list(correlation = correlation))
  }
  expect(if (is_plain) "Tukey and Dunnett" else "at least: p and upper limits", c(own, "adjusted_p"), adjusted, 0.01)
}

model <- function(formula, family = "gaussian", weights = NULL, reference = NULL, order = NULL, means = NULL, is_plain = FALSE, anova = TRUE) {
  written <- formula
  formula <- as.formula(formula)
  data <- d
  for (name in names(reference)) data[[name]] <- relevel(factor(data[[name]]), as.character(reference[[name]]))
  if (family == "ordinal") {
    outcome <- all.vars(formula)[1]
    data[[outcome]] <- if (is.null(order)) factor(data[[outcome]]) else factor(data[[outcome]], order)
  }
  is_mixed <- length(lme4::findbars(formula)) > 0
  is_searched <- is_mixed || family == "ordinal"
  kind <- if (is_mixed) c("glmer", "lmer")[1 + (family == "gaussian")] else
    switch(family, gaussian = "lm", negative_binomial = "glm.nb", ordinal = "polr", cox = "coxph", "glm")
  if (is_searched) {
    expect_terms(paste0(kind, ", default"), fit_in_r(formula, family, data, weights, FALSE), TRUE)
    kind <- paste0(kind, ", converged")
  }
  fit <- fit_in_r(formula, family, data, weights, TRUE)
  expect_terms(kind, fit, FALSE)
  expect(kind, list("log_likelihood"), logLik(fit), 1)
  expect("counts and names", list("rows"), if (family == "cox") fit$n else nrow(model.frame(fit)))
  if (is_mixed) expect_variances(kind, fit)
  if (kind == "lm") expect(kind, list("residual_sd"), sigma(fit))
  if (kind == "lm" && is.null(fit$offset)) expect(kind, list("r_squared"), summary(fit)$r.squared, 1e-6)
  if (kind == "glm.nb") expect(kind, list("theta"), fit$theta)
  if (kind == "coxph") {
    zph <- cox.zph(fit)$table
    expect(kind, list("proportional_hazards", rownames(zph), "statistic"), zph[, "chisq"], 1)
  }
  complete <- droplevels(na.omit(data[c(all.vars(formula), weights)]))
  suffix <- if (is_searched) " of mixed and ordinal models" else ""
  if (anova && length(attr(terms(lme4::nobars(formula)), "term.labels"))) {
    former <- options(contrasts = c("contr.sum", "contr.poly"))
    summed <- if (family != "cox" && !anyNA(coef(fit))) fit_in_r(formula, family, data, weights, TRUE)
    options(former)
    # A Cox model is refitted without each term, which must not bring back the rows that lack only that one.
    expect_anova(paste0("anova", suffix), if (family == "cox") fit_in_r(formula, family, complete, weights, TRUE) else fit, summed)
  }
  for (at in seq_along(means)) expect_means(paste0("means", suffix), fit, complete, means[[at]], at - 1, is_plain)
  finish("model.fit", list(formula = written, family = family, weights = weights, reference = reference, order = order, means = means))
}

exact <- function(path, values, floor = 0) expect("classical tests", path, values, floor)

survival <- function(formula, times) {
  d <- na.omit(d[all.vars(as.formula(formula))])
  curves <- survfit(update(as.formula(formula), paste("~", sub(" \\+ strata.*", "", sub(".*~", "", formula)))), d)
  names <- if (is.null(curves$strata)) "all" else trimws(gsub(" +,", ",", names(curves$strata)))
  table <- rbind(summary(curves)$table)
  exact(list("curves", names, "events"), table[, "events"])
  exact(list("curves", names, "median", "value"), table[, "median"])
  exact(list("curves", names, "median", "low"), table[, "0.95LCL"])
  exact(list("curves", names, "median", "high"), table[, "0.95UCL"])
  at <- summary(curves, times = times)
  path <- list("curves", if (is.null(at$strata)) "all" else names[at$strata], "survival", at$time)
  exact(c(path, "value"), at$surv)
  expect("at most: lower limits", c(path, "low"), at$lower)
  exact(c(path, "high"), at$upper)
  if (length(names) > 1) {
    test <- survdiff(as.formula(formula), d)
    exact(list("log_rank", "statistic"), test$chisq)
    expect_cautious(list("log_rank"), test$pvalue)
    exact(list("curves", names, "expected"), rowSums(cbind(test$exp)))
  }
  finish("groups.survival", list(formula = formula, times = I(times)))
}

counts <- function(test, outcome, group = NULL, strata = NULL, count = NULL, shares = NULL) {
  table <- xtabs(reformulate(c(outcome, group, strata), count), d)
  ratios <- if (is.null(shares)) rep(1, nrow(table)) else unlist(shares)[rownames(table)]
  found <- quietly(switch(paste(test, is.null(group)),
    "chi_squared TRUE" = chisq.test(table, p = ratios, rescale.p = TRUE),
    "fisher TRUE" = binom.test(table, p = ratios[1] / sum(ratios)),
    "chi_squared FALSE" = chisq.test(table),
    "fisher FALSE" = fisher.test(table, workspace = 1e7),
    "mcnemar FALSE" = mcnemar.test(table),
    mantelhaen.test(table)
  ))
  if (test == "mcnemar") expect_cautious(list(), found$p.value) else exact(list("p"), found$p.value)
  if (test != "fisher") exact(list(c("statistic", "df")), c(found$statistic, found$parameter), 1e-6)
  if (!is.null(group) && !is.null(found$estimate)) {
    # R finds Fisher's odds ratio and its limits to about four decimals, of the ratio or of its reciprocal.
    values <- c(found$estimate, found$conf.int)
    if (test == "fisher") expect("Fisher's odds ratio", list("odds_ratio", c("value", "low", "high")), values, pmax(values^2, 1) / 10)
    if (test != "fisher") exact(list("odds_ratio", c("value", "low", "high")), values)
  }
  finish("groups.counts", list(test = test, outcome = outcome, group = group, strata = strata, count = count, expected = shares))
}

values <- function(test, y, x = NULL, group = NULL, unit = NULL, paired = NULL, constant = NULL, margin = NULL) {
  data <- droplevels(na.omit(d[c(y, x, group, unit)]))
  if (!is.null(unit)) data <- data[order(data[[unit]]), ]
  own <- if (test %in% c("mean", "ranks", "equivalence") && !is.null(x)) round(data[[y]] - data[[x]], 10) else data[[y]]
  sides <- if (is.null(group)) list(own) else rev(split(own, data[[group]]))
  against <- c(unname(sides), mu = if (is.null(constant)) 0 else constant, paired = isTRUE(paired))
  found <- quietly(switch(test,
    mean = do.call(t.test, against),
    equivalence = {
      side <- function(shift, way) do.call(t.test, modifyList(against, list(mu = against$mu + shift, alternative = way)))$p.value
      list(p.value = max(side(margin, "less"), side(-margin, "greater")))
    },
    ranks = if (length(sides) <= 2) do.call(wilcox.test, c(against, conf.int = TRUE)) else if (isTRUE(paired)) friedman.test(do.call(cbind, sides)) else kruskal.test(sides),
    cor.test(data[[x]], own, method = test, exact = if (test == "spearman") nrow(data) <= 9)
  ))
  is_wilcoxon <- test == "ranks" && length(sides) <= 2
  # With ties R falls back on the normal distribution, where the crate still counts.
  is_same <- !is_wilcoxon || grepl("exact", found$method) || max(lengths(sides)) >= 50
  if (is_same) exact(list("p"), found$p.value)
  if (test != "spearman" && !identical(names(found$statistic), "T")) exact(list("statistic"), found$statistic, 1e-6)
  if (!is_wilcoxon || grepl("exact", found$method)) {
    exact(list("estimate", "value"), found$estimate, 1e-6)
    exact(list("estimate", c("low", "high")), found$conf.int, 1e-6)
  }
  inputs <- list(test = test, y = y, x = x, group = group, paired = paired, constant = constant, margin = margin)
  finish("table.test", c(inputs, unit = if (is.null(unit)) "rows" else unit))
}

curves <- function(formula, y, group, start, shared = NULL) {
  data <- transform(d, own = factor(d[[group]]))
  levels <- levels(data$own)
  separate <- setdiff(names(start), shared)
  indexed <- gsub(paste0("\\b(", paste(separate, collapse = "|"), ")\\b"), "\\1[own]", formula)
  first <- c(lapply(start[separate], rep, length(levels)), start[shared])
  fit <- quietly(nls(paste(y, "~", indexed), data, first, control = list(tol = 1e-9, maxiter = 500, warnOnly = TRUE, nDcentral = TRUE)))
  for (name in names(start)) {
    own <- if (name %in% shared) rep(name, length(levels)) else paste0(name, seq_along(levels))
    expect("nls", list("groups", levels, name, "value"), coef(fit)[own])
    expect("nls", list("groups", levels, name, "stderr"), sqrt(diag(vcov(fit)))[own])
    if (name %in% shared) next
    path <- list("contrasts", name, paste(levels[2], "-", levels[1]))
    stderr <- sqrt(sum(vcov(fit)[own[1:2], own[1:2]] * c(1, -1, -1, 1)))
    expect("nls", c(path, list(c("value", "stderr"))), c(diff(coef(fit)[own[1:2]]), stderr), stderr)
  }
  finish("curve.compare", list(formula = formula, y = y, group = group, start = start, shared = as.list(shared), unit = "rows"))
}

screen <- function(formula, outcomes, term) {
  one <- function(name) coef(summary(lm(sub(".", name, formula, fixed = TRUE), d)))[term, ]
  found <- sapply(outcomes, one)
  path <- list("outcomes", outcomes)
  expect("screens", c(path, "estimate", "value"), found[1, ], found[2, ] / 1000)
  expect("screens", c(path, "estimate", "stderr"), found[2, ])
  expect("at least: p and upper limits", c(path, "q"), p.adjust(found[4, ], "BH"))
  finish("model.screen", list(formula = formula, outcomes = outcomes, term = term))
}
