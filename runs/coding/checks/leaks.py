"""A patch adds no secret, and no mask that stood for one."""

from collections.abc import Iterator, Sequence

from runs.coding.checks.source import ChangedFile
from runs.coding.checks.submission import Submission
from runs.coding.secrets import MASK, Secret, find_secrets


def leaked_secrets(submission: Submission) -> Iterator[str]:
    for path, secret in added_secrets(submission.files):
        yield (
            f"{path}:{secret.line} holds what looks like a secret ({secret.kind}). "
            "Read it from the environment, or use an obvious dummy such as 'example'."
        )
    for file in submission.written:
        for mask in sorted(set(MASK.findall(file.after.text)) - set(MASK.findall(file.before.text))):
            yield f"{file.path} holds {mask}, which hides a secret and is not its value. Leave secrets where they are."


def added_secrets(files: Sequence[ChangedFile]) -> list[tuple[str, Secret]]:
    found = [(file.path, secret) for file in files for secret in find_secrets(file.after.text, file.path)]
    old = {secret.value for file in files for secret in find_secrets(file.before.text)} if found else set()
    return [(path, secret) for path, secret in found if secret.value not in old]
