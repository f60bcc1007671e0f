"""Finds credentials in text, hides them from models and logs, and puts them back into edits.

Every pattern starts at a fixed word and reads a bounded stretch, so the time taken is linear in the text.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from sandbox.git.tree import Tree
from sandbox.testing.report import Report

MASK = re.compile(r"MASKED_SECRET_[0-9a-f]{6}")

_ISSUED = {
    "AWS access key": r"A[KS]IA[A-Z0-9]{16}\b",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,255}|github_pat_\w{40,255}",
    "GitLab token": r"glpat-[\w-]{20,255}",
    "model provider key": r"sk-(?:proj-|ant-|or-|svcacct-|live-)[\w-]{16,255}|sk-[A-Za-z0-9]{20,255}",
    "Stripe key": r"[sr]k_live_[A-Za-z0-9]{16,255}",
    "Slack token": r"xox[abeprs]-[0-9][A-Za-z0-9-]{10,255}",
    "Slack webhook": r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/\w{20,40}",
    "Google API key": r"AIza[\w-]{35}",
    "Hugging Face token": r"hf_[A-Za-z0-9]{34,64}",
    "package index token": r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,400}",
    "SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "Fly token": r"fm[12]r?_[\w+/=]{40,2000}",
}
_ISSUED_TOKEN = re.compile(r"(?<![A-Za-z0-9])(?:" + "|".join(f"({shape})" for shape in _ISSUED.values()) + ")")
_WEB_TOKEN = re.compile(r"(?<![\w-])eyJ[\w-]{10,500}+\.eyJ[\w-]{10,4000}+\.[\w-]{20,1000}")
_BEARER = re.compile(r"Bearer ([\w.+/=-]{20,1000})")
_BASIC = re.compile(r"Basic ([A-Za-z0-9+/]{14,1000}+)")
_URL_PASSWORD = re.compile(r"://([^\s:/@\"']{0,100}+):([^\s/@\"'\\]{6,200}+)@[\w\[]")
_ASSIGNMENT = re.compile(
    r"""(?P<name>(?i:passw(?:or)?d|passphrase|_pass|_pwd|secret|token
            |(?:api|access|account|auth|encryption|master|private|secret|signing)[_-]?key))
        (?:\\?["'])?\]?[ \t]{0,40}+(?::[ ]?str[ ]?)?(?P<sign>=>|:=|[=:])[ \t]{0,40}+
        (?:[bru]?\\?["'](?P<quoted>[^\s"'\\]{8,500}+)\\?["']
          |(?P<bare>[^\s"'\\`,;&()\[\]{}<>]{8,500}+)(?![(\[{<]))""",
    re.VERBOSE,
)
# A constant of this name holds a password, however weak, unless the name is that of an action or an error.
_PASSWORD_CONSTANT = re.compile(r"""PASSWORD ?= ?["']([^\s"'\\]{6,200}+)["']""")
_ABOUT_PASSWORDS = re.compile(
    r"(?<![A-Z])(?:RESET|FORGOT|CHANGE|SET|UPDATE|CONFIRM|SHOW|HIDE|INVALID|WRONG|WEAK|MISSING|EXPIRED|FIELD|TYPE)_$"
)
# A constant called only KEY, or SOME_KEY, more often names a field, so only a long run of hex digits counts.
_HEX_KEY = re.compile(r"""\b(\w{0,60}+)(?<=KEY)(?:: ?\w+)? ?= ?b?["']([0-9a-fA-F]{32,500}+)["']""")
_NOT_SECRET_KEY = re.compile(r"PUB|VERIF|CACHE|GPG|PGP|(?:^|_)(?:SITE|PRIMARY|SORT|LOCK|IDEMPOTENCY)_")
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----((?:(?!-----).){0,16000}+)", re.DOTALL)
# Key material after a line break (real or escaped), a quote or a diff's sign, up to the next one.
_KEY_LINE = re.compile(r"(?:\\n|[\s\"'])[+-]?+([A-Za-z0-9+/=]{16,}+)(?=[\r\n\"'\\]| ?$| [A-Za-z0-9+/]{16})")
_KEY_LIKE = re.compile(r"[A-Za-z0-9][\w+/-]{15,500}+")
_MOST_SOUGHT = 50
_WORD = re.compile(r"[^\s\"'`,;=]{12,}")

_DUMMY = re.compile(r"(?i)test|example|dummy|fake|sample|change.?(?:me|this)|your|xxxx|placeholder|insecure|redacted")
_STOCK = re.compile(r"(?i)pass|12345|abcde|qwerty|^secret\d*$|^(.)\1+$")
_NOT_A_VALUE = re.compile(
    r"^(?:\$\w+(?:\$|$)|\$\(|%\w+%$|[<{\[]|\^[\[(]|[~.]*/[a-z._-]+/)|\{\w*\}|\$\{|\{\{|%\(\w+\)s|://|\.\.\.|MASKED_SECRET_"
)
_CODE = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+:?|[a-z]+\d*(?:_[a-z]*\d*)+:?|[A-Z]+\d*(?:_[A-Z]*\d*)+:?")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_ILLUSTRATION = re.compile(
    r"(?i)(?:^|[/_.-])(?:tests?|testing|testdata|specs?|fixtures?|conftest|docs?|examples?|samples?)(?:[/_.-]|$)"
    r"|\.(?:md|rst)$"
)


class Secret(NamedTuple):
    value: str
    kind: str
    line: int


class _Span(NamedTuple):
    start: int
    end: int
    kind: str


def find_secrets(text: str, path: str = "") -> list[Secret]:
    """Tests and docs are full of made-up credentials, so there only a service's real-looking token counts."""
    illustration = bool(_ILLUSTRATION.search(path))
    found, line, position = [], 1, 0
    for start, end, kind in _spans(text):
        line, position = line + text.count("\n", position, start), start
        value = text[start:end]
        if not illustration or (kind in _ISSUED and _random(value) and not _made_up(value)):
            found.append(Secret(value, kind, line))
    return found


def mask(text: str) -> str:
    """Replaces each secret with a word that is legal in any string, URL or setting. Lines keep their numbers."""
    pieces, position, masks = [], 0, {}
    for start, end, _ in _spans(text):
        value = text[start:end]
        masks[value] = mask_of(value)
        pieces += [text[position:start], masks[value]]
        position = end
    if not masks:
        return text
    # A value that was recognised by the name beside it may also stand elsewhere without one.
    return _WORD.sub(lambda word: masks.get(word[0], word[0]), "".join([*pieces, text[position:]]))


def mask_failures(report: Report, tree: Tree) -> None:
    """A failure may quote a key of the repository's without the name by which `mask` would know it."""
    failures = [case.failure for case in report.cases.values() if case.failure]
    words = dict.fromkeys(word for failure in failures for word in _KEY_LIKE.findall(failure.message))
    hits = tree.grep(islice(filter(_random, words), _MOST_SOUGHT))
    for value in {secret.value for hit in hits for secret in find_secrets(hit.text)}:
        report.output = report.output.replace(value, mask_of(value))
        for failure in failures:
            failure.message = failure.message.replace(value, mask_of(value))


def mask_of(value: str) -> str:
    """The same in every process, so a stored reply can be unmasked later. Too short to identify a strong secret."""
    return "MASKED_SECRET_" + hashlib.sha256(value.encode(errors="replace")).hexdigest()[:6]


def unmask(text: str, originals: Iterable[str]) -> str:
    """Restores the masks that stand for secrets in `originals`. Others stay, and the checks refuse them."""
    if not MASK.search(text):
        return text
    values = {mask_of(secret.value): secret.value for original in originals for secret in find_secrets(original)}
    return MASK.sub(lambda found: values.get(found[0], found[0]), text)


def _spans(text: str) -> Iterator[_Span]:
    reached = 0
    for span in sorted(
        [*_by_shape(text), *_by_protocol(text), *_by_name(text)], key=lambda span: (span.start, -span.end)
    ):
        if span.start >= reached:
            reached = span.end
            yield span


def _by_shape(text: str) -> Iterator[_Span]:
    kinds = list(_ISSUED)
    for token in _ISSUED_TOKEN.finditer(text):
        yield _Span(*token.span(), kinds[(token.lastindex or 1) - 1])
    for token in _WEB_TOKEN.finditer(text) if "eyJ" in text else ():
        yield _Span(*token.span(), "web token")
    for block in _KEY_BLOCK.finditer(text):
        for line in _KEY_LINE.finditer(text, *block.span(1)):
            # Code that only mentions the header is followed by words.
            if len(line[1]) >= 60 or line[1].endswith("=") or _random(line[1]):
                yield _Span(*line.span(1), "private key")


def _by_protocol(text: str) -> Iterator[_Span]:
    for header in _BASIC.finditer(text):
        whole_groups = header[1][: len(header[1]) // 4 * 4]
        if re.fullmatch(rb"[!-9;-~]+:(?=.*\d)[!-~]{6,}", base64.b64decode(whole_groups)):
            yield _Span(*header.span(1), "authorization header")
    for header in _BEARER.finditer(text):
        if _random(header[1]) and not _NOT_A_VALUE.search(header[1]):
            yield _Span(*header.span(1), "authorization header")
    for url in _URL_PASSWORD.finditer(text):
        password = unquote(url[2])
        if password != url[1] and len(password) >= 6 and password.isascii() and not _made_up(password):
            yield _Span(*url.span(2), "password in a URL")


def _by_name(text: str) -> Iterator[_Span]:
    for constant in _PASSWORD_CONSTANT.finditer(text):
        if _ABOUT_PASSWORDS.search(text, max(0, constant.start() - 10), constant.start()):
            continue
        if not (_made_up(constant[1]) or _CODE.fullmatch(constant[1]) or "passw" in constant[1].lower()):
            yield _Span(*constant.span(1), "password or key")
    for constant in _HEX_KEY.finditer(text) if "KEY" in text else ():
        if _random(constant[2]) and not (_NOT_SECRET_KEY.search(constant[1]) or _DUMMY.search(constant[1])):
            yield _Span(*constant.span(2), "password or key")
    for assignment in _ASSIGNMENT.finditer(text):
        if _assigns_secret(assignment):
            yield _Span(*assignment.span("quoted" if assignment["quoted"] else "bare"), "password or key")


def _assigns_secret(assignment: re.Match[str]) -> bool:
    name, value = assignment["name"], assignment["quoted"] or assignment["bare"]
    is_code = _CODE.fullmatch(value) and not (len(value) >= 48 and _random(value))
    if _made_up(value) or is_code or not re.search(r"\d", value):
        return False
    if _random(value):
        return True
    # People choose passwords out of words. A bare word is a variable, though, unless this is NAME=value.
    literal = assignment["quoted"] or (name.isupper() and assignment[0] == f"{name}={value}")
    chosen = "token" not in name.lower() and len(value) >= 10 and re.search("[A-Za-z]", value)
    return bool((literal or re.search("[!@#$^-]", value)) and chosen)


def _made_up(value: str) -> bool:
    return bool(_NOT_A_VALUE.search(value) or _DUMMY.search(value) or (len(value) < 16 and _STOCK.search(value)))


def _random(value: str) -> bool:
    """Generated text switches between capitals, small letters and digits far more often than words do."""
    pieces = _PIECE.findall(value)
    return len(value) >= 16 and len(set(value)) >= 8 and len(pieces) >= 6 and len("".join(pieces)) < 3.6 * len(pieces)
