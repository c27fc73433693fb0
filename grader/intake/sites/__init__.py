"""The bulk downloads of course sites. Each module takes the entries that it knows, and leaves the rest."""
