# What Python asks for while it converts values.

names_of <- function(value) as.character(names(value))
as_list <- function(value) unname(as.list(value))

as_codes <- function(words) {
  distinct <- unique(as.vector(words))
  list(match(words, distinct), enc2utf8(distinct))
}

from_codes <- function(codes, words) words[codes]

as_frame <- function(columns, names, rows) {
  if (is.numeric(rows)) rows <- .set_row_names(as.integer(rows))
  structure(columns, names = names, row.names = rows, class = "data.frame")
}

own_row_names <- function(frame) {
  rows <- .row_names_info(frame, 0L)
  if (is.character(rows)) rows else character()
}

# Spread each column that is a matrix, such as a `Surv`, over columns of its own.
flat_frame <- function(frame) {
  plain <- function(column) {
    if (is.matrix(column)) {
      array(unclass(column), dim(column), list(NULL, if (ncol(column) > 1L) colnames(column)))
    } else if (is.list(column) && !is.data.frame(column)) {
      I(column)
    } else {
      column
    }
  }
  do.call(data.frame, c(lapply(frame, plain), check.names = FALSE))
}

# `:=` changes a data.table in place.
own_copy <- function(table) data.table::copy(table)

# An object comes in a list, as R would evaluate an argument that is itself code.
has_slots <- function(object) isS4(object) && !is.environment(object)

has_part <- function(boxed, name) {
  object <- boxed[[1L]]
  if (has_slots(object)) methods::.hasSlot(object, name) else is.recursive(object) && name %in% names(object)
}

part <- function(boxed, name) {
  if (has_slots(boxed[[1L]])) methods::slot(boxed[[1L]], name) else boxed[[1L]][[name]]
}
