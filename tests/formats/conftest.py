collect_ignore = ["a4571fc"]
