"""`python -m workbench.supervisor RUN`, as `control` starts it, holding the run's lock."""

import asyncio
import resource
import sys
from pathlib import Path

from workbench.supervisor.main import Supervisor

# Each episode in flight holds sockets, and the usual soft limit is 1,024.
_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(65_536, most_files) if most_files > 0 else 10_240, most_files))
# The launcher closes this once it has written the first status.
sys.stdin.read()
asyncio.run(Supervisor(Path(sys.argv[1])).supervise())
