# Loading users' files, each into an environment of its own, and describing what they define.

texts <- list() # By path. A worker is given the parent's, and reads no file again.
config_folder <- NULL
undo <- NULL # The packages and options that the latest study's files brought.

text_of <- function(path) {
  if (!is.null(texts[[path]])) return(texts[[path]])
  before <- notes
  bytes <- readBin(path, "raw", file.size(path))
  notes <<- before # Its code is in the key, and its comments are no input.
  is_wide <- setequal(as.integer(bytes[1:2]), c(0xfe, 0xff))
  text <- if (is_wide) iconv(list(bytes), "UTF-16", "UTF-8") else rawToChar(bytes)
  if (!validUTF8(text)) text <- iconv(text, "CP1252", "UTF-8", sub = "?") # From older Windows.
  Encoding(text) <- "UTF-8"
  gsub("\r\n?", "\n", sub("^\ufeff", "", text))
}

parsed <- function(path, text) {
  lines <- strsplit(text, "\n", fixed = TRUE)[[1L]]
  file <- srcfilecopy(path, lines)
  file$is_users <- TRUE
  attempt <- function(lines) {
    tryCatch(parse(text = lines, srcfile = file, encoding = "UTF-8"), error = conditionMessage)
  }
  code <- attempt(c(lines, ""))
  if (!is.character(code)) return(code)
  if (!startsWith(code, path)) { # R gives no line for some errors, such as a bad escape.
    line <- Position(function(n) identical(attempt(lines[1:n]), code), seq_along(lines))
    code <- sprintf("%s:%d: %s", path, line, code)
  }
  stop(code, call. = FALSE)
}

# The name that a statement gives to a function, or "" if it does anything else.
defined_by <- function(statement) {
  is_call_to <- function(code, names) is.call(code) && name_in(code) %in% names
  is_definition <- is_call_to(statement, c("<-", "=")) && is.name(statement[[2L]]) &&
    is_call_to(statement[[3L]], "function")
  if (is_definition) as.character(statement[[2L]]) else ""
}

# `record` gathers the statements of a file and of those that it sources while it loads.
run_file <- function(path, into, record) {
  text <- text_of(path)
  code <- parsed(path, text)
  if (record$is_loading) texts[[path]] <<- text else note("file", path)
  before <- record$folder
  record$folder <- dirname(path)
  on.exit(record$folder <- before)
  value <- NULL
  for (i in seq_along(code)) {
    if (record$is_loading) {
      exactly <- c("keepInteger", "keepNA", "digits17")
      plain <- deparse(code[[i]], 500L, backtick = TRUE, control = exactly)
      record$names <- c(record$names, defined_by(code[[i]]))
      record$statements <- c(record$statements, paste(plain, collapse = "\n"))
    }
    value <- eval(code[i], into)
  }
  invisible(list(value = value, visible = FALSE))
}

# The few functions of base R that mean something else inside a study.
stand_ins <- function(record) {
  quit <- function(...) stop("the function called quit()", call. = FALSE)
  list(
    source = function(file, local = FALSE, ...) {
      into <- if (isTRUE(local)) parent.frame() else if (isFALSE(local)) record$home else local
      if (!is.character(file)) return(base::source(file, into, ...))
      file <- path.expand(file)
      is_absolute <- grepl("^([/\\\\]|[A-Za-z]:)", file)
      places <- c(if (!is_absolute) file.path(c(record$folder, config_folder), file), file)
      found <- c(places[places %in% names(texts)], places[file.exists(places)])
      if (!length(found)) stop(sprintf("there is no file %s", places[[1L]]), call. = FALSE)
      run_file(found[[1L]], into, record)
    },
    Sys.getenv = function(x = NULL, ...) {
      if (!is.na(depth)) for (name in x) note("variable", name)
      base::Sys.getenv(x, ...)
    },
    quit = quit, q = quit
  )
}

# A notebook's next study must not inherit what this one attached or set.
begin_study <- function(folder, contents) {
  for (name in intersect(undo$attached, search())) {
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
  }
  options(as.list(undo$options))
  undo <<- NULL
  config_folder <<- folder
  texts <<- contents
  NULL
}

load_file <- function(path) {
  record <- list2env(list(is_loading = TRUE, folder = dirname(path)))
  record$home <- home <- new.env(parent = list2env(stand_ins(record), parent = globalenv()))
  before <- list(search = search(), options = options(), folder = getwd())
  on.exit({
    record$is_loading <- FALSE
    setwd(before$folder)
    is_changed <- !mapply(identical, before$options, options()[names(before$options)])
    undo$attached <<- c(setdiff(search(), before$search), undo$attached)
    undo$options <<- utils::modifyList(before$options[is_changed], as.list(undo$options))
  })
  suppressPackageStartupMessages(run_file(path, home, record))
  c(record, lapply(list(record$names, record$statements, register_methods(home)), as.list))
}

# Packages find a script's S3 methods in the global environment, and would miss these.
register_methods <- function(home) {
  found <- character()
  for (name in grep(".", ls(home), fixed = TRUE, value = TRUE)) {
    for (dot in if (is.function(home[[name]])) gregexpr(".", name, fixed = TRUE)[[1L]]) {
      generic <- substring(name, 1L, dot - 1L)
      is_group <- generic %in% c("Ops", "Math", "Summary")
      if (!is_group && is.null(get0(generic, home, mode = "function"))) next
      found <- c(found, name)
      try(registerS3method(generic, substring(name, dot + 1L), home[[name]], home), silent = TRUE)
    }
  }
  found
}

functions_in <- function(record) as.list(as.character(utils::lsf.str(record$home)))

# The function, and the name and default of each parameter. A default is a constant, or its code.
described <- function(record, name) {
  target <- record$home[[name]]
  parameters <- as.list(formals(args(target)))
  is_code <- vapply(parameters, function(each) !is.atomic(each) || is.null(each), NA)
  code <- vapply(parameters, function(each) paste(deparse(each), collapse = " "), "")
  parameters[is_code] <- list(NULL)
  list(target, as.list(names(parameters)), as.list(unname(code)), unname(parameters))
}

all_texts <- function() texts

# The installed packages that these words name, or that are attached and define one of them.
packages_among <- function(words) {
  attached <- grep("^package:", search(), value = TRUE)
  is_used <- vapply(attached, function(name) any(words %in% names(as.environment(name))), NA)
  named <- intersect(words, list.files(.libPaths()))
  as.list(union(named, sub("package:", "", attached[is_used])))
}

load_packages <- function(names) {
  for (name in names) suppressWarnings(suppressMessages(requireNamespace(name, quietly = TRUE)))
}

# Of R, these packages and all that they need. One's own package is often built again under the
# same version, so its date counts too.
versions_of <- function(waiting) {
  found <- c(R = paste(R.version$major, R.version$minor, sep = "."))
  seen <- "R"
  while (length(waiting <- setdiff(waiting, seen))) {
    seen <- c(seen, name <- waiting[[1L]])
    file <- file.path(find.package(name, quiet = TRUE), "Meta", "package.rds")
    if (!isTRUE(file.exists(file))) next
    about <- readRDS(file)
    fields <- as.list(about$DESCRIPTION)
    if (identical(fields$Priority, "base")) next
    date <- if (is.null(fields$Repository)) about$Built$Date
    found[[name]] <- paste(c(fields$Version, date), collapse = " of ")
    waiting <- c(waiting, names(about$Depends), names(about$Imports))
  }
  list(as.list(found), as.list(Filter(isNamespaceLoaded, seen)))
}

# Any of the study's files may have set these for all.
shared_options <- function() {
  names <- c("contrasts", "na.action", "warn", "matprod", "ts.eps", "digits", "scipen", "OutDec")
  paste(deparse(lapply(names, getOption)), collapse = "")
}

loader <- function(values) guarded(load_file(values[[1L]]))
scratch_folder <- function() tempdir()
