"""Removal of folders that a job has had its way with."""

import os
import subprocess


def remove_folder(folder: os.PathLike[str] | str) -> None:
    """Unlike `shutil.rmtree`, this copes with any depth and with folders whose permissions were taken away."""
    if os.path.lexists(folder):
        script = 'rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }'
        subprocess.run(["/bin/sh", "-c", script, "sh", folder], stderr=subprocess.DEVNULL, check=False)
