"""A separate instance of this platform on Fly: an app on its own network, with a volume and one machine."""

import os
from collections.abc import Mapping, Sequence

from sandbox.fly.client import App, guest, platform_image, web_service

PORT, MEMORY_MB, VOLUME_GB = 8000, 2048, 10
_START = 'autoplatform claim && exec autoplatform serve --host "$HOST" --port "$PORT"'
_OWNER = ("AUTOPLATFORM_OWNER", "AUTOPLATFORM_OWNER_KEY_HASH", "AUTOPLATFORM_OWNER_PASSWORD_HASH")


def url_of(app: str) -> str:
    return f"https://{app}.fly.dev"


def owner_from_environment() -> list[str]:
    """On the instance: its admin's name, and the hashes of their key and password."""
    return [os.environ.get(name, "") for name in _OWNER]


def build(name: str, owner: str, hashes: Mapping[str, str], regions: Sequence[str]) -> str | None:
    """Makes whichever parts are missing. Returns why the instance is not ready yet, or None."""
    app, image, size = App(name), platform_image(), guest(MEMORY_MB)
    app.create_isolated()
    for kind in ("shared_v4", "v6"):
        app.assign_address(kind)
    # Told of the machine, Fly puts the volume on a host that has room for both.
    volume = app.create_volume("home", regions, size_gb=VOLUME_GB, compute=size, compute_image=image)
    env = {"HOST": "0.0.0.0", "PORT": str(PORT), "AUTOPLATFORM_HOME": "/data", "AUTOPLATFORM_PUBLIC_URL": url_of(name)}
    config = web_service(PORT, "/healthz") | {
        "image": image,
        "init": {"exec": ["sh", "-c", _START]},
        "guest": size,
        "env": env | dict(zip(_OWNER, (owner, hashes["key"], hashes["password"]), strict=True)),
        "mounts": [{"volume": volume["id"], "path": "/data"}],
    }
    return app.create_machine("platform", config, [volume["region"]]).problem
