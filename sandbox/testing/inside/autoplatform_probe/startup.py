"""What every Python process in the sandbox does first. It must import next to nothing."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

ROOT = os.environ.get("AUTOPLATFORM_ROOT", "")
SCRATCH = os.environ.get("AUTOPLATFORM_SCRATCH", "")
# Set while a runner is being watched, so that runners which its tests start are left alone.
NESTED = "AUTOPLATFORM_NESTED"
# A real-time signal that nothing else is likely to use.
DUMP_STACK = 57
_ADAPTERS = {"_pytest.config": "for_pytest", "unittest": "for_unittest"}


def start() -> None:
    if not ROOT:
        return
    roots = [os.path.normpath(f"{ROOT}/{folder}") for folder in os.environ.get("AUTOPLATFORM_IMPORTS", "").split(":")]
    # After the standard library and before any installed copy of the project.
    installed = (n for n, entry in enumerate(sys.path) if entry.endswith(("site-packages", "dist-packages")))
    position = next(installed, len(sys.path))
    sys.path[position:position] = roots
    if NESTED not in os.environ:
        offer_stack()
        sys.meta_path.insert(0, _Attach())


def offer_stack() -> None:
    """Let the launcher ask where this process stands, should it hang."""
    import faulthandler

    try:
        file = os.open(f"{SCRATCH}/stack.{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:
        return
    faulthandler.register(DUMP_STACK, file, all_threads=True)


class _Attach:
    """Attaches to a runner as soon as it is imported, before the project's code can touch it."""

    searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in _ADAPTERS or self.searching:
            return None
        from importlib import import_module, util

        self.searching = True
        try:
            spec = util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None or name in sys.modules:
            return None
        execute = spec.loader.exec_module

        def execute_and_attach(module: "ModuleType") -> None:
            execute(module)
            import_module(f"{__package__}.{_ADAPTERS[name]}").attach(module)

        spec.loader.exec_module = execute_and_attach  # type: ignore[method-assign]
        return spec
