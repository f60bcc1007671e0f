"""Real repositories for tests, and the replies that a model would send about them."""

import subprocess

TEST_COMMAND = "python -m pytest -q"
GOAL = "total() in calc.py forgets the last price. Make the tests pass."
BROKEN = "def total(prices):\n    return sum(prices[:-1])\n"
STILL_WRONG = "def total(prices):\n    return int(sum(prices))\n"
FIXED = "def total(prices):\n    return sum(prices)\n"
TESTS = (
    "from calc import total\n\n\n"
    "def test_whole():\n    assert total([2, 4]) == 6\n\n\n"
    "def test_cents():\n    assert total([1, 0.5]) == 1.5\n"
)
CALC = {"calc.py": BROKEN, "test_calc.py": TESTS}


def whole(path, text):
    return f"{path}\n```\n{text}```\n"


def edit(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


FIX = whole("calc.py", FIXED)
MISS = whole("calc.py", STILL_WRONG)


class Repo:
    """A user's checkout."""

    def __init__(self, path, files, branch="main"):
        self.path, self.branch = path, branch
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", branch)
        self.start = self.commit(files)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.check_output(command, cwd=self.path, text=True).strip()

    def write(self, files):
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "A person's change")
        return self.tip()

    def tip(self, branch=None):
        return self.git("rev-parse", branch or self.branch)

    def read(self, name, revision=None):
        return subprocess.check_output(["git", "show", f"{revision or self.branch}:{name}"], cwd=self.path).decode()

    def names(self):
        return set(self.git("ls-tree", "-rz", "--name-only", self.branch).split("\0")) - {""}
