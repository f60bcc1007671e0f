"""The host's settings for package indexes, proxies and certificates, put so that uv and npm use them in a sandbox."""

import configparser
import netrc
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

_PASSED_ON = re.compile(
    r"(https?|all|no)_proxy|ssl_(cert_file|cert_dir|client_cert)|(requests|curl)_ca_bundle|node_extra_ca_certs"
    r"|git_ssl_cainfo|npm_config_(registry|(https_|no)?proxy|cafile|strict_ssl|userconfig)"
    r"|uv_(index\w*|default_index|extra_index_url|find_links|insecure_host|http_\w+|native_tls|system_certs|offline)",
    re.IGNORECASE,
)
# pip's name for a setting, the variable that gives it to uv, and what uv wants between several values.
_FROM_PIP = (
    ("index-url", "UV_INDEX_URL", " "),
    ("extra-index-url", "UV_EXTRA_INDEX_URL", " "),
    ("find-links", "UV_FIND_LINKS", ","),
    ("trusted-host", "UV_INSECURE_HOST", " "),
    ("proxy", "HTTPS_PROXY", " "),
    ("proxy", "HTTP_PROXY", " "),
    ("cert", "SSL_CERT_FILE", " "),
    ("client-cert", "SSL_CLIENT_CERT", " "),
)
_LOGIN = re.compile(r"(?<=://)([^/\s]+)@")
_SECRET_SETTING = re.compile(r"(?:token|password|_auth)\s*=\s*(\S+)", re.IGNORECASE)


@dataclass(frozen=True)
class IndexSettings:
    variables: dict[str, str]
    readable: list[Path]
    uv_options: list[str]
    secrets: list[str]

    def mask(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return _LOGIN.sub("***@", text)


def host_settings() -> IndexSettings:
    pip = _pip_settings()
    variables = {name: between.join(pip[key].split()) for key, name, between in _FROM_PIP if pip.get(key)}
    if pip.get("extra-index-url"):
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # as pip chooses
    # For a set-up command that calls pip.
    variables |= {
        f"PIP_{key.upper().replace('-', '_')}": " ".join(pip[key].split()) for key, *_ in _FROM_PIP if pip.get(key)
    }
    variables |= {name: value for name, value in os.environ.items() if value and _PASSED_ON.fullmatch(name)}
    variables = {name: re.sub(r"https?://[^\s,]+", _with_login, value) for name, value in variables.items()}
    files = [Path("/etc/uv/uv.toml"), _config_home() / "uv" / "uv.toml"]
    if files[-1].exists():
        variables["XDG_CONFIG_HOME"] = str(_config_home())
    if (Path.home() / ".npmrc").exists() and "NPM_CONFIG_USERCONFIG" not in map(str.upper, variables):
        variables["NPM_CONFIG_USERCONFIG"] = str(Path.home() / ".npmrc")
    files += [Path(value) for name, value in variables.items() if name.upper() == "NPM_CONFIG_USERCONFIG"]
    texts = [f"{name}={value}" for name, value in variables.items() if name != "XDG_CONFIG_HOME"]
    paths = [Path(unquote(path)) for text in texts for path in re.findall(r"(?:[=\s,]|file://)(/[^\s,]+)", text)]
    # A local index links to its files, which by custom lie beside it.
    paths += [path.parent / name for path in paths if path.name == "simple" for name in ("packages", "files")]
    texts += [file.read_text(errors="replace") for file in files if os.access(file, os.R_OK)]
    no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return IndexSettings(variables, [*files, *paths], ["--no-index"] if no_index else [], _secrets("\n".join(texts)))


def _secrets(text: str) -> list[str]:
    found = [login.rpartition(":")[2] for login in _LOGIN.findall(text)] + _SECRET_SETTING.findall(text)
    return [form for secret in found for form in (secret.strip("\"'"), unquote(secret)) if form]


def _with_login(url: re.Match[str]) -> str:
    """Of ~/.netrc, a build gets only the logins for its own indexes."""
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        login = netrc.netrc(os.environ.get("NETRC")).hosts.get(urlsplit(url[0]).hostname or "")
        if login and not _LOGIN.search(url[0]):
            return url[0].replace("://", f"://{quote(login[0], safe='')}:{quote(login[2] or '', safe='')}@", 1)
    return url[0]


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    """In pip's own order: later files win, and variables win over all."""
    shared = [Path(folder, "pip") for folder in os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
    folders = [*shared, Path("/etc"), Path.home() / ".pip", _config_home() / "pip"]
    named = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser(strict=False)
    for file in () if named == os.devnull else (*(folder / "pip.conf" for folder in folders), Path(named)):
        with suppress(configparser.Error, UnicodeError):
            parser.read(file, encoding="utf-8-sig")
    settings = [item for section in ("global", "install") if section in parser for item in parser.items(section)]
    settings += [(name[4:].lower(), value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.replace("_", "-"): value for key, value in settings}
