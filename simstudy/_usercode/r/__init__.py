"""Users' R functions, which run in an R inside each process, through rpy2."""
