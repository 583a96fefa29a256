# What Python asks for while it converts values.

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

has_slots <- function(object) isS4(object) && !is.environment(object)

has_part <- function(object, name) {
  if (has_slots(object)) return(methods::.hasSlot(object, name))
  is.recursive(object) && name %in% names(object)
}

part <- function(object, name) {
  found <- if (has_slots(object)) methods::slot(object, name) else object[[name]]
  stats::setNames(list(found), name)
}

classes_of <- function(object) as.list(class(object))
serialized <- function(value) as.integer(serialize(value, NULL, version = 2L))
entries_of <- function(column) lapply(seq_along(column), function(i) column[[i]])
