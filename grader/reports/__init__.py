"""Step 4: every report, each a function of results."""
