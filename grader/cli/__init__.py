"""The command line. Each command reads its arguments and delegates."""
