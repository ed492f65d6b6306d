"""`make bench-wide`: every command and its Python function, on small and on large inputs."""
