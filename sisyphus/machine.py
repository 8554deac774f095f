"""Facts about the machine that this process runs on."""

import os
import sys

GIB = 1024**3
#: Starts this very copy of the package, whatever else the interpreter could import under its name.
THIS_SIS = (sys.executable, os.path.join(os.path.dirname(os.path.abspath(__file__)), "__main__.py"))
_NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "panfs", "weka", "afs", "fuse.")


def host_name() -> str:
    return os.uname().nodename


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_gib() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GIB


def gpu_ids() -> list[str]:
    """The NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name not in ("", "-1")]
    devices = [name for name in os.listdir("/dev") if name.startswith("nvidia") and name[6:].isdigit()]
    return [str(number) for number in range(len(devices))]


def is_on_network(path: str) -> bool:
    """Whether `path` lies on a file system where another machine's writes may show up late."""
    try:
        with open("/proc/self/mounts", errors="replace") as file:
            mounts = [line.split()[1:3] for line in file]
    except OSError:
        return False
    folder = os.path.join(os.path.realpath(path), "")
    kinds = {point: kind for point, kind in mounts if folder.startswith(os.path.join(point.replace(r"\040", " "), ""))}
    return bool(kinds) and kinds[max(kinds, key=len)].startswith(_NETWORK_FILE_SYSTEMS)
