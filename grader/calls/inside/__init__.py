"""What runs in the student's process, apart from loading their file."""
