"""A container image made from this machine's Python, so that no registry is needed."""

import re
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

IMAGE = "localhost/workbench-test"
LEFT_OUT = {"site-packages", "dist-packages", "test", "idlelib", "tkinter", "ensurepip", "lib2to3"}


def make_image(folder):
    """Returns the variables under which podman uses a store in `folder` that holds IMAGE."""
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    linked = subprocess.run(["ldd", python, *library.glob("lib-dynload/*.so")], capture_output=True, text=True).stdout

    def wanted(member):
        name = Path(member.name).name
        return None if name in LEFT_OUT or name.startswith("config-") or ".opt-" in name else member

    with tarfile.open(folder / "image.tar", "w", dereference=True) as archive:
        for path in {python, library, *map(Path, re.findall(r"(/\S+) \(0x", linked))}:
            archive.add(path, filter=wanted)
        link = tarfile.TarInfo("usr/local/sbin/python3")
        link.type, link.linkname = tarfile.SYMTYPE, str(python)
        archive.addfile(link)
    storage, engine = folder / "storage.conf", folder / "containers.conf"
    storage.write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n')
    engine.write_text('[containers]\ndefault_ulimits = []\n[engine]\nruntime = "runc"\n')
    env = {"CONTAINERS_STORAGE_CONF": str(storage), "CONTAINERS_CONF": str(engine)}
    subprocess.run(["env", *map("=".join, env.items()), "podman", "import", folder / "image.tar", IMAGE], check=True)
    return env
