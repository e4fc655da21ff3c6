"""What `--external_plugins` loads. Run as a script, it is a sampler that does not train."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

_PACKAGE = "lightning_workbench_plugin"
_ROLES = {"trainer": "trainer", "megatron": "megatron_trainer", "server": "rollout_server", "sampler": "sampler_only"}


def _load() -> None:
    folder = Path(__file__).resolve().parent
    # ms-swift puts this folder first on the path, where its plain module names would hide other packages.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    if _PACKAGE in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(_PACKAGE, folder / "__init__.py")
    assert spec
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{_PACKAGE}.identify").install()
    importlib.import_module(f"{_PACKAGE}.{_ROLES[os.environ.get('WORKBENCH_ROLE', 'trainer')]}").install()


_load()
if __name__ == "__main__":
    sys.modules[f"{_PACKAGE}.sampler_only"].main()
