from autoplatform_probe.barrier import hide_project  # type: ignore[import-not-found]

# First of all, since a project may have a module named like one that the launcher imports.
hide_project()

from autoplatform_probe.launch import main  # type: ignore[import-not-found]  # noqa: E402

main()
