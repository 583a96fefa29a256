"""Who does the work: tasks, and the processes that run them."""
