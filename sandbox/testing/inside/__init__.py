"""Code that runs inside the sandbox, on the project's Python (3.8 or later), with the standard library alone."""
