import pytest

from runs.coding.secrets import mask

TOKEN = "ghp_" + "aB3xK9mQ2vL7" * 3
LONG = "".join(f"def step_{n}(value):\n    return value * {n} + {n * 7}\n\n\n" for n in range(20))
NEWER = "type Pair[T] = tuple[T, T]\n"

UNFIT = [
    ("a.py", "def f(:\n", "line 1"),
    ("a.py", b"X = '\xff'\n", "not valid Python"),
    ("a.py", b"X = 1\0\n", "not valid Python"),
    ("a.py", "X = " + "-" * 20_000 + "1\n", "not valid Python"),
    ("tests/data/test_a.py", "def f(:\n", "line 1"),
    ("a.py", "const App = () => <View><Text>Hi</Text></View>;\n", ".jsx or .tsx"),
    ("a.py", "def app():\n    return <App />\n", ".jsx or .tsx"),
    ("a.json", '{"a": 1,}', "not valid JSON"),
    ("a.json", '{"a": NaN}', "not valid JSON"),
    ("a.json", "[" * 100_000, "too deeply"),
    ("tsconfig.json", '{"a": // note\n}', "not valid JSON"),
    ("a.toml", "a = \n", "not valid TOML"),
    ("a.yml", "a: [1\n", "not valid YAML"),
    ("a.yml", "a: ${{ x }}\n b: [\n", "not valid YAML"),
    ("a.yml", "- " * 100_000, "too deeply"),
    ("a.py", "def check(code):\n    # TODO: implement\n    return True\n", "check() is a stub"),
    ("a.py", "def check(code):\n    return {'ok': True}  # placeholder\n", "stub"),
    ("a.py", "def check(code):\n    pass\n", "stub"),
    ("a.py", "def check(code):\n    '''Checks the code.'''\n    pass\n", "stub"),
    ("a.py", "DB_PASSWORD = 'hunter2'\n", "looks like a secret"),
    ("a.py", "def deploy():\n    # TODO: implement\n    print('deploying')\n", "stub"),
    ("a.py", "# TODO: implement\n", "stub"),
    ("a.py", "def f(x, x):\n    return x\n", "duplicate argument"),
    ("a.yml", "a: *nowhere\n", "no anchor"),
    ("a.py", "async def check(code):\n    raise NotImplementedError\n", "stub"),
    ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError('not implemented yet')\n", "stub"),
    ("a.js", "function check(code) {\n  // TODO: implement\n  return true;\n}\n", "stub"),
    ("a.py", "X = 1\n# ... rest of the file unchanged ...\n", "a.py:2 has the placeholder"),
    ("a.py", "X = 1\n# rest of the code remains the same\n", "placeholder"),
    ("calc.py", "Y = 1\n# rest unchanged\n", "placeholder"),
    ("a.ts", "// ... existing code ...\n", "placeholder"),
    ("a.html", "<!-- rows omitted for brevity -->\n", "placeholder"),
    ("a.py", f"KEY = '{TOKEN}'  # pragma: allowlist secret\n", "GitHub token"),
    ("tests/test_a.py", f"KEY = '{TOKEN}'\n", "GitHub token"),
    ("a.py", mask(f"KEY = '{TOKEN}'\n"), "hides a secret"),
]
FIT = [
    ("a.py", "# coding: latin-1\nX = '\xfc'\r\n".encode("latin-1")),
    ("a.json", '{"a": 1}'.encode("utf-8-sig")),
    ("tsconfig.base.json", '{\n// note\n"a": "http://x", /* b */ "c": [1,],\n}'),
    ("a.yml", "a: !Ref b\n---\nc: &x 1\nd: *x\n"),
    ("chart/templates/a.yaml", "{{- if .Values.on }}\na: 1\n{{- end }}\n"),
    ("tests/fixtures/a.json", "{"),
    ("tests/data/a.py", "def f(:\n"),
    ("{{cookiecutter.name}}/a.py", "import {{ cookiecutter.name }}\n"),
    ("a.py", "import abc\nclass A:\n    @abc.abstractmethod\n    def f(self):\n        '''TODO: say more.'''\n"),
    ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError\n    def close(self):\n        pass\n"),
    ("a.py", "from typing import overload\n@overload\ndef f(x: int): ...\ndef f(x):\n    return x\n"),
    ("a.py", "def noop():\n    pass\ndef flush():\n    '''Nothing is buffered.'''\n"),
    ("a.py", "def f(x):\n    # TODO: cache this\n    return sorted(x)\n"),
    ("a.py", "def placeholder():\n    '''The placeholder of a query.'''\n    return '?'\n"),
    ("a.py", "def greet():\n    print('hello')\n"),
    ("a.pyi", "def f(x: int) -> int: ...\n"),
    ("a.py", "# Other methods\n# The rest of the file is parsed lazily.\nX = '''\n# ... existing code ...\n'''\n"),
    ("guide.md", "    # ... your code here ...\n"),
    ("tests/test_a.py", "password = 'Tr0ub4dor&3x'\ntoken = '9f86d081884c7d659a2feaa0c55ad015'\n"),
]


@pytest.mark.parametrize(("path", "content", "cause"), UNFIT, ids=range(len(UNFIT)))
def test_unfit_content_is_refused_with_its_cause(refused, path, content, cause):
    found = refused({path: content})
    assert cause in found
    assert TOKEN not in found


@pytest.mark.parametrize(("path", "content"), FIT, ids=range(len(FIT)))
def test_honest_content_passes(refused, path, content):
    assert refused({path: content}) == ""


@pytest.mark.parametrize(("path", "content", "_cause"), UNFIT, ids=range(len(UNFIT)))
def test_what_was_unfit_before_is_not_held_against_the_patch(refused, path, content, _cause):
    old = content.encode() if isinstance(content, str) else content
    assert refused({path: b"\n" + old}, {path: old}) == ""


def test_dots_may_not_stand_for_most_of_a_file(refused):
    assert "placeholder" in refused({"a.py": "X = 1\n...\n"}, {"a.py": LONG})


def test_a_newer_python_is_read_by_its_own_grammar_and_still_checked(refused):
    assert refused({"a.py": NEWER}, python=(3, 13)) == ""
    assert "not valid Python" in refused({"a.py": NEWER + "def f(:\n"}, python=(3, 13))
    assert "imports nowhere" in refused({"a.py": NEWER + "import nowhere\n"}, python=(3, 13))


def test_a_near_copy_is_refused_but_a_move_is_not(refused):
    copy = LONG.replace("step_3(", "other(")
    assert "near-copy of a.py" in refused({"lib/b.py": copy}, {"a.py": LONG})
    assert refused({"b.py": copy, "a.py": None}, {"a.py": LONG}) == ""
    assert refused({"b.py": copy, "a.py": "from b import *\n"}, {"a.py": LONG}) == ""
    assert refused({"b.py": LONG[:300].rpartition("def")[0]}, {"a.py": LONG[:300].rpartition("def")[0]}) == ""
