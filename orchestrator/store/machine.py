"""What the processes of one machine share: a cache, locks, and knowledge of one another."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from orchestrator.contract import fingerprint


def cache_folder() -> Path:
    """This machine's folder for things that can be made again."""
    if chosen := os.environ.get("FOLDSWEEP_CACHE"):
        folder = Path(chosen)
    else:
        from platformdirs import user_cache_path

        folder = user_cache_path("foldsweep")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def machine_lock(*subject: str) -> FileLock:
    """Keeps other processes on this machine from doing the same work."""
    return FileLock(cache_folder() / "locks" / fingerprint(subject))


def machine_id() -> str:
    """Equal for two processes only if they can see each other's process ids."""
    namespace = Path("/proc/self/ns/pid")
    return fingerprint([socket.gethostname(), str(namespace.readlink()) if namespace.is_symlink() else ""])


def is_running(pid: int, born: float) -> bool:
    """Whether the process that was created at that time still is. Its id alone may have been given out again."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return abs(process.create_time() - born) < 2 and process.status() != psutil.STATUS_ZOMBIE
    return False
