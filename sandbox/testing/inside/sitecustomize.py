"""Python imports this as it starts, which reaches a runner however deep in a Makefile or a script it is called."""

from autoplatform_probe.startup import start  # type: ignore[import-not-found]

start()
