import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.coding.secrets import find_secrets, mask, unmask

RANDOM = "aB3xK9mQ2vL7pT5w" + "Zc8Rn4Yh6Jd1Fs0G"
KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{RANDOM * 2}\n{RANDOM[::-1]}==\n-----END RSA PRIVATE KEY-----\n"
LEAKS = [
    f"key = 'sk-proj-{RANDOM}'",
    f"https://ghp_{RANDOM}abcd@git.invalid/x",
    f'{{"client_secret": "{RANDOM}"}}',
    json.dumps(json.dumps({"api_key": RANDOM})),
    f"AWS_SECRET_ACCESS_KEY={RANDOM}/+x",
    f"password: {RANDOM}",
    f"SECRET_KEY = '*({RANDOM}$'",
    f"aws_secret_access_key = /{RANDOM}",
    f"API_TOKEN: str = '{RANDOM}'\nassert sent == '{RANDOM}'",
    f"postgres://app:{RANDOM}@db.invalid/app",
    f"Authorization: Bearer {RANDOM}",
    KEY,
    json.dumps(KEY),
    "".join(f"+{line}\n" for line in KEY.splitlines()),
]


@pytest.mark.parametrize("text", LEAKS, ids=range(len(LEAKS)))
def test_a_secret_is_masked_in_place_and_can_be_restored(text):
    masked = mask(text)
    assert RANDOM[:12] not in masked
    assert RANDOM[::-1][:12] not in masked
    assert masked.count("\n") == text.count("\n")
    assert mask(masked) == masked
    assert unmask(masked, [text]) == text


@pytest.mark.parametrize(("name", "is_secret"), [("KEY", True), ("MAPS_KEY", True), ("PUBLIC_KEY", False)])
def test_a_key_of_hex_digits_is_a_secret_unless_it_is_named_as_public(name, is_secret):
    assert bool(find_secrets(f"{name} = '{'9f86d081884c7d65' + '9a2feaa0c55ad015'}'")) is is_secret


@pytest.mark.parametrize(
    "text", ["DB_PASSWORD=Summer2024day", "password = 'Tr0ub4dor&3'", "Basic Ym9iOlRyMHViNGRvcjM="]
)
def test_a_password_that_a_person_chose_is_masked(text):
    assert "MASKED" in mask(text)


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token2(stream)",
        "password=self.password1_field,",
        "secret_key = settings.OAUTH2_SECRET",
        "password = 'hunter2'; secret = 'testpass12345'; token = 'IDENTIFIER_2'",
        "sha256 = '9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08'",
        "password: /run/secrets/db-password-2024",
        "api_key: ${OPENAI_API_KEY_2}",
        "postgres://postgres:postgres@localhost/db and redis://user:{password}@host",
        "pip install sk-learn-contrib-lightning; task-0123456789abcdefghijklmn",
        "if line == '-----BEGIN PRIVATE KEY-----':\n    return ParsedPrivateKeyMaterial\n",
        "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==",
    ],
)
def test_ordinary_code_and_test_data_are_left_alone(text):
    assert mask(text) == text


def test_a_secret_is_reported_with_its_line():
    assert find_secrets(f"\n\ntoken = '{RANDOM}'") == [(RANDOM, "password or key", 3)]


@pytest.mark.parametrize("piece", ["a", "token=", "://a:", "eyJ", "sk-", " ", "-----BEGIN PRIVATE KEY-----", "Basic "])
def test_long_repetitive_text_is_returned_whole(piece):
    text = piece * (200_000 // len(piece))
    assert mask(text) == text


@given(st.lists(st.sampled_from(LEAKS) | st.text(max_size=8), max_size=5).map("\n".join))
def test_unmasking_undoes_masking(text):
    assert unmask(mask(text), [text]) == text


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("RESET_PASSWORD = 'pw-reset'", False),
        ("ERROR_WRONG_PASSWORD = 'E-AUTH-7'", False),
        ("ASSET_PASSWORD = 'hunter'", True),
        ("RESET_PASSWORD = 'Tr0ub4dor&3'", True),
    ],
)
def test_a_constant_may_be_about_passwords_without_holding_one(line, is_secret):
    assert ("MASKED" in mask(line)) is is_secret
