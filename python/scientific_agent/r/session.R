# Runs the file cell.R for each line of standard input, and then leaves report.json.
# This code sees only R's base package, so nothing that a cell defines can stand in for what it calls.

local(envir = new.env(parent = baseenv()), {
  arguments <- commandArgs(trailingOnly = TRUE)
  folder <- arguments[1]
  for (name in c("json.R", "literals.R")) sys.source(file.path(arguments[2], name), environment())

  ON_THE_SEARCH_PATH <- "scientific-agent"
  kept <- list()
  statement <- NULL
  devices <- 0

  keep <- function(name, value, low = NULL, high = NULL, units = NULL) {
    if (!is.character(name) || length(name) != 1 || is.function(value) || inherits(value, "formula")) {
      stop("keep() takes a name and a value. Write purrr::keep() for that one.", call. = FALSE)
    }
    # In a function, the value may have come in as an argument.
    around <- if (!identical(parent.frame(), globalenv())) telling(every_literal(statement))
    part <- function(given, code) {
      if (!is.null(given)) object(value = as_json(given, name), typed = leaves_as_json(c(traced(code)$values, around)))
    }
    kept[[length(kept) + 1]] <<- object(
      name = as_json(name), units = if (!is.null(units)) as_json(units, name),
      value = part(if (is.null(value)) NA else value, substitute(value)),
      low = part(low, substitute(low)), high = part(high, substitute(high))
    )
    invisible(value)
  }

  # A package that a cell attaches may have a keep() of its own.
  offer_keep <- function() {
    if (search()[2] == ON_THE_SEARCH_PATH) return()
    if (ON_THE_SEARCH_PATH %in% search()) detach(ON_THE_SEARCH_PATH, character.only = TRUE)
    attach(list(keep = keep), name = ON_THE_SEARCH_PATH, warn.conflicts = FALSE)
  }

  open_device <- function(...) {
    devices <<- devices + 1
    pages <- file.path(folder, sprintf("figure-%06d-%%04d.png", devices))
    grDevices::png(pages, width = 7, height = 5, units = "in", res = 150)
  }

  describe_error <- function(error, line) {
    text <- conditionMessage(error)
    if (inherits(error, "packageNotFoundError")) {
      text <- paste0(text, ". None can be installed. These are: ", toString(sort(.packages(all.available = TRUE))))
    }
    call <- conditionCall(error)
    is_telling <- !is.null(call) && !identical(call[[1]], quote(eval)) && !identical(call[[1]], quote(parse))
    place <- paste0(if (line > 0) paste(" at line", line), if (is_telling) paste(" in", deparse(call)[1]))
    object(kind = as_json(class(error)[1]), message = as_json(toString(text)), place = as_json(toString(place)))
  }

  versions <- function() {
    own <- rownames(utils::installed.packages(.Library, priority = "base"))
    loaded <- sort(setdiff(loadedNamespaces(), own))
    pins <- vapply(loaded, function(name) paste0(name, "==", getNamespaceVersion(name)), "")
    paste0(c(paste("# R", getRversion()), pins), "\n", collapse = "")
  }

  run_cell <- function() {
    kept <<- list()
    line <- finished <- 0L
    run <- function() {
      code <- readLines(file.path(folder, "cell.R"), encoding = "UTF-8", warn = FALSE)
      statements <- parse(text = code, keep.source = TRUE)
      ended <- 0L
      for (index in seq_along(statements)) {
        lines <- as.integer(attr(statements, "srcref")[[index]])[c(1, 3)]
        line <<- lines[1]
        if (line > ended) finished <<- ended
        statement <<- statements[[index]]
        offer_keep()
        result <- with_literals(statement, withVisible(eval(statement, globalenv())))
        if (result$visible) eval(quote(base::print(value)), result, globalenv())
        ended <- lines[2]
      }
    }
    # A signal that came too late for the cell before must not stop this one.
    heed <- function(...) if (!file.exists(file.path(folder, "stop"))) tryInvokeRestart("resume")
    ending <- tryCatch(
      {
        withCallingHandlers(allowInterrupts(run()), interrupt = heed)
        list()
      },
      error = function(error) list(error = describe_error(error, line)),
      interrupt = function(...) list(interrupted = "true")
    )
    while (sink.number() > 0) sink()
    try(grDevices::graphics.off())
    flush(stdout())
    report <- list(kept = listing(kept), finished_lines = as_json(finished), versions = as_json(versions()))
    writeLines(do.call(object, c(ending, report)), file.path(folder, "draft.json"), useBytes = TRUE)
    file.rename(file.path(folder, "draft.json"), file.path(folder, "report.json"))
  }

  options(warn = 1, width = 160, device = open_device)
  suspendInterrupts(while (length(readLines("stdin", n = 1)) > 0) run_cell())
})
