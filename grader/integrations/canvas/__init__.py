"""Canvas through its REST API: the connection, the calls, `canvas fetch` and `canvas post`."""
