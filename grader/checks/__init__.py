"""Step 3: pytest items judge the answers and explain them, giving a result."""
