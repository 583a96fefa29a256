"""The text of the files that `simstudy new` writes."""
