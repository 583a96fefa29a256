# Calling users' R code: its generator's state goes in, and its conditions and inputs come out.

if (!l10n_info()$`UTF-8`) { # As in many a cluster's jobs.
  for (name in c("en_US.UTF-8", "C.UTF-8")) suppressWarnings(Sys.setlocale("LC_CTYPE", name))
}

notes <- NULL # What the running call has to tell besides its value.
depth <- NA # Of the frames that lie below the user's code. It is NA between calls.
next_seed <- integer(626L) # Python writes a `.Random.seed` into this, for the next call to take.
MOST_NOTES <- 1000L
MOST_LINES <- 40L

note <- function(kind, text) {
  if (length(notes) >= MOST_NOTES && kind == "warning") return()
  where <- stack(if (kind == "warning") 1L else MOST_LINES)
  notes[[length(notes) + 1L]] <<- list(kind, paste(text, collapse = "\n"), where)
}

name_in <- function(call) {
  head <- call[[1L]]
  is_named <- is.name(head) || is.call(head) && identical(head[[1L]], quote(`::`))
  if (is_named) deparse(head) else "<function>"
}

# Whether the function's text holds this place in a file.
holds <- function(target, place) {
  own <- attr(target, "srcref")
  identical(attr(own, "srcfile"), attr(place, "srcfile")) &&
    own[[1L]] <= place[[1L]] && place[[1L]] <= own[[3L]]
}

# The innermost lines of users' files on the stack, and the calls that follow the last of them.
stack <- function(most) {
  calls <- sys.calls()
  lines <- list()
  inner <- NULL
  for (i in length(calls):depth) {
    place <- attr(calls[[i]], "srcref")
    file <- attr(place, "srcfile")
    if (is.null(file$is_users)) next
    line <- list(file$filename, place[[1L]])
    if (most == 1L) return(list(list(line), NULL))
    if (is.null(inner)) inner <- lapply(calls[i:min(i + most, length(calls))], name_in)
    owner <- Find(function(j) holds(sys.function(j), place), depth:(i - 1L), right = TRUE)
    if (length(owner)) line <- c(line, name_in(calls[[owner]]), sys.frame(owner))
    lines <- c(list(line), lines)
    if (length(lines) == most) break
  }
  list(lines, inner)
}

note_warning <- function(condition) {
  level <- getOption("warn")
  if (level >= 2L) return() # R makes an error of it.
  if (level >= 0L) note("warning", conditionMessage(condition))
  tryInvokeRestart("muffleWarning")
}

last_error <- function() geterrmessage()
current_seed <- function(nothing) get0(".Random.seed", globalenv(), ifnotfound = 0L)

noted <- function(value) structure(list(value, notes), simstudy_notes = TRUE)

# Forcing `leave` returns from this function, for a third of the cost of `tryCatch`.
guarded <- function(code, leave = return(noted(NULL))) {
  if (next_seed[[1L]] != 0L) assign(".Random.seed", next_seed + 0L, globalenv())
  notes <<- NULL
  depth <<- sys.nframe()
  on.exit(depth <<- NA)
  value <- withCallingHandlers(code, warning = note_warning, error = function(condition) {
    note("error", conditionMessage(condition))
    leave
  })
  if (is.null(notes)) value else noted(value)
}

# Python's way to call any function of these files.
answer <- function(values) do.call(values[[1L]], values[-1L], quote = TRUE)

# Return a function of a list of values. The call names them, as a call that held them would be
# slow to deparse, which `lm` and many others do.
caller <- function(target, name, tags) {
  tags <- as.character(tags)
  symbols <- replace(tags, tags %in% c("", name), NA) # None may hide the function itself.
  symbols[is.na(symbols)] <- paste0(".argument", which(is.na(symbols)))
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
  note(if (grepl("[wa]", mode)) "written" else "file", path)
}

# `mclapply` and its kin fork through `mcfork`.
call_before_fork <- function(address) {
  watch <- function(...) {
    tracer <- as.call(list(function() .C(address)))
    suppressMessages(trace("mcfork", tracer, print = FALSE, where = asNamespace("parallel")))
  }
  setHook(packageEvent("parallel", "onLoad"), watch)
  if (isNamespaceLoaded("parallel")) watch()
  NULL
}

# R reads and writes nearly all files through these two.
for (opener in c("file", "gzfile")) {
  tracer <- as.call(list(note_file, quote(description), quote(open)))
  suppressMessages(trace(opener, tracer, print = FALSE, where = baseenv()))
}
