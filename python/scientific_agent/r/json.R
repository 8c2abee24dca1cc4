# Writes JSON, which R alone cannot. object() and listing() take parts that are JSON already.

MOST_PARTS <- 500

listing <- function(parts) paste0("[", paste(unlist(parts), collapse = ","), "]")

named <- function(parts) {
  paste0("{", paste(sprintf("%s:%s", vapply(names(parts), quoted, ""), unlist(parts)), collapse = ","), "}")
}

object <- function(...) named(Filter(Negate(is.null), list(...)))

quoted <- function(text) {
  codes <- utf8ToInt(iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "?"))
  characters <- ifelse(codes < 32 | codes %in% c(34, 92), sprintf("\\u%04x", codes), intToUtf8(codes, TRUE))
  paste0("\"", paste(characters, collapse = ""), "\"")
}

is_a_leaf <- function(value) {
  (is.character(value) || is.logical(value) || is.numeric(value)) && !is.na(value) && !is.infinite(value)
}

# A vector of one element is that element, even with a name, as a model's coefficient has.
as_json <- function(value, name = "") {
  refuse <- function(why) stop(sprintf("The value of \"%s\" %s.", name, why), call. = FALSE)
  each <- function(parts, labels) {
    parts <- lapply(parts, as_json, name)
    if (is.null(labels) || !all(nzchar(labels))) listing(parts) else named(stats::setNames(parts, labels))
  }
  if (!is.atomic(value) && !is.list(value)) refuse(paste("is a", class(value)[1], "and cannot be kept"))
  if (max(length(value), NROW(value)) > MOST_PARTS) refuse("is too large to keep. Write it to outputs/")
  if (is.factor(value) || inherits(value, c("Date", "POSIXt"))) value <- stats::setNames(paste(value), names(value))
  if (is.data.frame(value)) {
    if (is.character(attr(value, "row.names"))) value <- cbind(name = rownames(value), value)
    return(each(lapply(seq_len(nrow(value)), function(row) as.list(value[row, , drop = FALSE])), NULL))
  }
  if (is.matrix(value) && length(value) > 1) {
    row <- function(index) stats::setNames(as.list(value[index, ]), colnames(value))
    return(each(lapply(seq_len(nrow(value)), row), rownames(value)))
  }
  if (is.list(value) || length(value) != 1) return(each(as.list(unclass(value)), names(value)))
  value <- as.vector(value)
  if (!is_a_leaf(value)) refuse("is or holds NA, NULL or a number that is not finite")
  switch(typeof(value),
    character = quoted(value),
    logical = tolower(value),
    integer = sprintf("%d", value),
    sprintf("%.17e", value)
  )
}

leaves_as_json <- function(leaves) listing(lapply(Filter(is_a_leaf, leaves), as_json))
