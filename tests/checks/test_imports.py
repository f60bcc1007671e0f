import pytest

BASE = {
    "pyproject.toml": '[project]\ndependencies = []\n[project.optional-dependencies]\nfast = ["PyYAML>=6"]\n',
    "src/shop/__init__.py": "",
    "src/shop/cart.py": "def load():\n    import numpy\n    return numpy\n",
    "src/space/inner/part.py": "",
    "scripts/common.py": "",
    "tests/__init__.py": "",
    "tests/helpers.py": "",
}


@pytest.mark.parametrize(
    "code",
    [
        "import nowhere",
        "from nowhere.deep import thing",
        "def f():\n    import nowhere\n    return nowhere",
        "try:\n    import nowhere\nexcept KeyError:\n    pass",
        "if __name__ == '__main__':\n    import nowhere",
        "from .nowhere import thing",
        "import shop.nowhere",
        "from .cart import save",
        "from shop.cart import load, save",
        "from . import cart, missing",
        "from shop import missing",
        "import cart",
        "import numpy",
    ],
)
def test_an_import_that_cannot_resolve_is_refused(refused, code):
    assert " imports " in refused({"src/shop/new.py": code + "\n"}, BASE)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("src/shop/new.py", "import json, django.db\nfrom .cart import load\nfrom . import cart\nimport shop.cart"),
        ("src/shop/new.py", "import space.inner.part\nfrom ._version import version"),
        ("src/shop/new.py", "try:\n    import nowhere\nexcept ImportError:\n    import elsewhere"),
        ("src/shop/new.py", "with suppress(ModuleNotFoundError):\n    import nowhere"),
        ("src/shop/new.py", "if typing.TYPE_CHECKING:\n    from _typeshed import StrPath"),
        ("src/shop/new.py", "if sys.platform == 'win32':\n    import win32api"),
        ("src/shop/new.py", "if sys.version_info >= (3, 11):\n    import tomllib\nelse:\n    import tomli"),
        ("src/shop/new.py", "import yaml"),
        ("src/shop/new.py", "def f():\n    import numpy.linalg\n    return numpy"),
        ("scripts/new.py", "import common"),
        ("tests/test_new.py", "import helpers, shop\nfrom tests.helpers import x"),
        ("tests/test_new.py", "import pytest\npytest.importorskip('nowhere')\nimport nowhere"),
    ],
)
def test_an_import_that_resolves_or_is_optional_passes(refused, path, code):
    assert refused({path: code + "\n"}, BASE) == ""


def test_the_patch_may_provide_or_declare_what_it_imports(refused):
    assert refused({"a.py": "import b.c\n", "b/c.py": ""}, BASE) == ""
    assert refused({"a.py": "import PIL\n", "requirements.txt": "Pillow>=10\n"}, BASE) == ""


def test_a_package_provides_its_own_names_and_its_modules(refused):
    init = "src/shop/__init__.py"
    assert "imports missing" in refused({init: "from . import missing\n"}, BASE)
    assert refused({init: "from . import cart, new\nVAT = 2\n", "src/shop/new.py": "from . import VAT\n"}, BASE) == ""
    compiled = BASE | {"setup.py": "Extension('shop._fast')\n"}
    assert refused({init: "from . import _fast, _version\n"}, compiled) == ""


def test_a_module_that_the_patch_deletes_cannot_be_imported(refused):
    assert "imports calc" in refused({"calc.py": None, "a.py": "import calc\n"})
