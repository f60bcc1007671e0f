"""What can go wrong on the way out. Every message is fit to show, and none holds a credential."""


class RepositoryError(Exception):
    """No repository, no commit, no such branch, unreachable or refused."""


class Moved(Exception):
    """The branch is not where it was expected."""

    def __init__(self, name: str) -> None:
        super().__init__(f"Someone else has written to {name.removeprefix('refs/heads/')}.")


class Blocked(Exception):
    """A person's unfinished work is in the way. Nothing was changed; try again when it is done."""
