# Calling users' R code: its generator's state goes in, and its conditions and inputs come out.

notes <- NULL # What the running call has to tell besides its value.
depth <- NA # Of the frames that lie below the user's code. It is NA between calls.
next_seed <- integer(626L) # Python writes a `.Random.seed` into this, for the next call to take.
MOST_NOTES <- 1000L
MOST_LINES <- 40L

note <- function(...) {
  if (length(notes) < MOST_NOTES) notes[[length(notes) + 1L]] <<- list(...)
}

name_in <- function(call) {
  head <- call[[1L]]
  if (is.name(head) || is.call(head) && identical(head[[1L]], quote(`::`))) deparse(head) else "<function>"
}

# Whether the function's text holds this place in a file.
holds <- function(target, place) {
  own <- attr(target, "srcref")
  identical(attr(own, "srcfile"), attr(place, "srcfile")) && own[[1L]] <= place[[1L]] && place[[1L]] <= own[[3L]]
}

# The lines of users' files on the stack, outermost first, and the calls that follow the last.
stack <- function() {
  calls <- sys.calls()
  frames <- seq_along(calls)[-seq_len(depth)]
  is_users <- function(i) isTRUE(attr(attr(calls[[i]], "srcref"), "srcfile")$is_users)
  placed <- Filter(is_users, frames)
  lines <- lapply(utils::tail(placed, MOST_LINES), function(i) {
    place <- attr(calls[[i]], "srcref")
    owner <- Find(function(j) holds(sys.function(j), place), frames[frames < i], right = TRUE)
    inside <- if (length(owner)) list(name_in(calls[[owner]]), sys.frame(owner)) else list("", emptyenv())
    c(list(attr(place, "srcfile")$filename, place[[1L]]), inside)
  })
  list(lines, vapply(utils::head(calls[max(depth, placed):length(calls)], MOST_LINES), name_in, ""))
}

note_warning <- function(condition) {
  level <- getOption("warn")
  if (level >= 2L) return() # R makes an error of it.
  if (level >= 0L && length(notes) < MOST_NOTES) note("warning", conditionMessage(condition), stack())
  tryInvokeRestart("muffleWarning")
}

current_seed <- function() get0(".Random.seed", globalenv(), ifnotfound = 0L)

noted <- function(value) structure(c(list(value), notes), simstudy_notes = TRUE)

# Forcing `leave` returns from this function, for a third of the cost of `tryCatch`.
guarded <- function(code, leave = return(noted(NULL))) {
  if (next_seed[[1L]] != 0L) assign(".Random.seed", next_seed + 0L, globalenv())
  notes <<- NULL
  depth <<- sys.nframe()
  on.exit(depth <<- NA)
  value <- withCallingHandlers(code, warning = note_warning, error = function(condition) {
    notes[[length(notes) + 1L]] <<- list("error", conditionMessage(condition), stack())
    leave
  })
  if (is.null(notes)) value else noted(value)
}

# Return a function of a list of values. The call names them, as a call that held them would be
# slow to deparse, which `lm` and many others do.
caller <- function(target, name, tags) {
  symbols <- ifelse(nzchar(tags), tags, paste0("argument", seq_along(tags)))
  call <- as.call(c(as.name(name), stats::setNames(lapply(symbols, as.name), tags)))
  home <- if (is.primitive(target)) globalenv() else environment(target)
  scope <- list2env(stats::setNames(list(target), name), parent = home)
  function(values) {
    names(values) <- symbols
    guarded(eval(call, values, scope))
  }
}

note_file <- function(path, mode) {
  if (is.na(depth) || !is.character(path) || length(path) != 1L) return()
  if (path %in% c("", "stdin", "clipboard") || grepl("://", path, fixed = TRUE)) return()
  path <- path.expand(path)
  if (any(startsWith(path, c(R.home(), R.home("share"), .libPaths(), tempdir())))) return()
  note(if (grepl("[wa]", mode)) "written" else "file", path, stack())
}

# R reads and writes nearly all files through these two.
for (opener in c("file", "gzfile")) {
  suppressMessages(
    trace(opener, as.call(list(note_file, quote(description), quote(open))), print = FALSE, where = baseenv())
  )
}
