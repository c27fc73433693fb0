"""Every report, each a function of results: text for a terminal, pages, tables and JUnit XML."""
