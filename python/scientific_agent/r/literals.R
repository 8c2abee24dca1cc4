# Tells a kept value that was typed into the code from one that the code computed, by the rules of kernel/literals.py.
# A trace has the `values` that literals alone could give an expression, and its `whole` value if nothing else feeds it.

MOST_VALUES <- 2000
# These give back, or put into a container, what they are given.
CARRIERS <- c("(", "c", "list", "data.frame", "matrix", "cbind", "rbind", "unname", "unlist", "setNames", "return")
PICKERS <- c("[", "[[", "$")
ARITHMETIC <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "!", "<", "<=", ">", ">=", "==", "!=", "abs", "sqrt", "exp", "expm1", "log",
  "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos", "atan", "tanh", "floor", "ceiling", "round", "signif",
  "min", "max", "sum", "prod", "mean", "median", "sd", "var", "as.numeric", "as.double", "as.integer", "as.character",
  "paste", "paste0", "sprintf", "format"
)
ASSIGNMENTS <- c("<-", "<<-", "=")

scope <- new.env(parent = emptyenv())

leaves <- function(value) {
  if (is.list(value)) return(joined(lapply(value, leaves)))
  if (is.atomic(value)) as.list(utils::head(as.vector(value), MOST_VALUES))
}

joined <- function(lists) utils::head(do.call(c, unname(lists)), MOST_VALUES)

wholly <- function(value) list(values = leaves(value), whole = value)

# What is left after an unknown step. A result may well equal a 0, a 2 or a 100 that was only an option.
telling <- function(values) {
  is_telling <- function(value) is.numeric(value) && is.finite(value) && (value %% 1 != 0 || value != signif(value, 1))
  Filter(is_telling, values)
}

name_of <- function(code) if (is.symbol(code)) as.character(code) else ""

called <- function(code) {
  if (!is.call(code)) return("")
  name_of(if (called(code[[1]]) == "::") code[[1]][[3]] else code[[1]])
}

known <- function(name) if (nzchar(name)) scope[[name]]

traced <- function(code) {
  if (is.symbol(code)) return(if (name_of(code) == "pi" && is.null(known("pi"))) wholly(pi) else known(name_of(code)))
  if (!is.call(code)) return(wholly(code))
  name <- called(code)
  arguments <- as.list(code)[-1]
  if (name == "function") return(list(values = traced(code[[3]])$values))
  if (name %in% c("{", ASSIGNMENTS)) return(if (length(arguments) > 0) traced(arguments[[length(arguments)]]))
  if (name == "$") arguments[[2]] <- as.character(arguments[[2]])
  parts <- lapply(arguments, traced)
  wholes <- lapply(parts, function(part) part$whole)
  if (name %in% c(CARRIERS, PICKERS, ARITHMETIC) && name != "return" && !any(vapply(wholes, is.null, TRUE))) {
    apply_it <- function() do.call(get(name, asNamespace("stats"), mode = "function"), wholes)
    value <- tryCatch(suppressWarnings(apply_it()), error = function(error) NULL)
    if (!is.null(value)) return(wholly(value))
  }
  values <- lapply(parts, function(part) part$values)
  if (name %in% PICKERS) return(list(values = values[[1]]))
  if (name %in% c("if", "ifelse")) return(list(values = joined(values[-1])))
  if (name %in% CARRIERS) return(list(values = joined(values)))
  list(values = c(known(name)$values, telling(joined(values))))
}

every_literal <- function(code) {
  if (is.call(code)) joined(lapply(as.list(code), every_literal)) else traced(code)$values
}

# Adds what some code may assign.
follow <- function(code) {
  if (!is.call(code)) return()
  if (called(code) %in% c(ASSIGNMENTS, "for")) {
    target <- code[[2]]
    while (is.call(target)) target <- target[[2]]
    name <- as.character(target)
    scope[[name]] <- list(values = joined(list(traced(code[[3]])$values, known(name)$values)))
  }
  lapply(as.list(code), follow)
}

# Gives `result`, which runs the statement. Only an assignment that is known to have run replaces what a name held.
with_literals <- function(statement, result) {
  # Code that is nested too deeply to follow still runs.
  quietly <- function(work) tryCatch(work, error = function(error) NULL)
  is_simple <- called(statement) %in% ASSIGNMENTS && is.symbol(statement[[2]])
  quietly(follow(if (is_simple) statement[[3]] else statement))
  trace <- if (is_simple) quietly(traced(statement[[3]]))
  force(result)
  if (is_simple) scope[[name_of(statement[[2]])]] <- trace
  result
}
