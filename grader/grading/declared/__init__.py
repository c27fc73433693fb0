"""What an author writes: the declarations, running their files, and drawing from their strategies."""
