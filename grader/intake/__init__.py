"""Step 1: files, folders and zips become submissions."""
