"""Where the launchers and the ranks of a training find each other.

On one node that is a file on its own disk, so nothing listens on the network. Across nodes such a file would need
locks, which BeeGFS, for one, silently keeps to each machine. There the first node serves a TCP store on a free port,
and names it in a file that appears by rename.
"""

import contextlib
import datetime
import ipaddress
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch.distributed as dist

from runtime.errors import MeropeError
from runtime.formats.atomic import write_text

#: One of them tells the ranks where their store is. Without either, they use torchrun's address and port.
FILE_VARIABLE = "MEROPE_RANKS_FILE"
ADDRESS_VARIABLE = "MEROPE_RANKS_ADDRESS"

#: How long a rank waits for the others: to start, to load the data, or in an exchange.
PATIENCE = datetime.timedelta(minutes=30)


def store_for_ranks(world_size: int) -> dist.Store | None:
    if ADDRESS_VARIABLE in os.environ:
        host, _, port = os.environ[ADDRESS_VARIABLE].rpartition(":")
        return dist.PrefixStore("ranks", dist.TCPStore(host, int(port), is_master=False, timeout=PATIENCE))
    if FILE_VARIABLE not in os.environ:
        return None
    store = dist.FileStore(os.environ[FILE_VARIABLE], world_size)
    store.set_timeout(PATIENCE)
    return store


@contextlib.contextmanager
def meeting_point(nodes: int, shared_folder: Path) -> Iterator[list[str]]:
    """Sets the ranks' variables, and gives torchrun's options."""
    os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    if nodes == 1:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ[FILE_VARIABLE] = f"{scratch}/ranks"
            yield ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={scratch}/nodes"]
        return
    if "SLURM_STEP_ID" not in os.environ:
        raise MeropeError(f"This training spans {nodes} nodes. Start it with srun, or on one node with ++nodes 1.")
    node = int(os.environ["SLURM_PROCID"])
    attempt = "-".join(os.environ.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "RESTART_COUNT", "STEP_ID"))
    file = shared_folder / f".rendezvous-{attempt}"
    with _serving(file) if node == 0 else contextlib.nullcontext():
        address = os.environ[ADDRESS_VARIABLE] = _await_address(file)
        # torchrun ranks nodes by the last name, and the first rank belongs where Slurm's first log is.
        yield [
            "--rdzv-backend=c10d",
            "--rdzv-conf=is_host=false",
            f"--rdzv-endpoint={address}",
            f"--local-addr=node-{node:06d}",
        ]


@contextlib.contextmanager
def _serving(file: Path) -> Iterator[None]:
    listened_on, announced = _own_addresses()
    listener = socket.create_server((listened_on, 0))
    port = listener.getsockname()[1]
    store = dist.TCPStore(announced, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    for stale in file.parent.glob(".rendezvous-*"):
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()  # 0.1.0 left folders
    write_text(file, f"{announced}:{port}")
    try:
        yield
    finally:
        file.unlink(missing_ok=True)
        del store


def _own_addresses() -> tuple[str, str]:
    """Where to listen, and what to tell the others. Some nodes know their own name only as a loopback address."""
    address = socket.gethostbyname(socket.gethostname())
    sruns_address = os.environ.get("SLURM_LAUNCH_NODE_IPADDR", address)
    if ipaddress.ip_address(address).is_loopback and not ipaddress.ip_address(sruns_address).is_loopback:
        return "", socket.gethostname()
    return address, address


def _await_address(file: Path) -> str:
    """By listing the folder: NFS remembers for a while that a name was absent."""
    deadline = time.monotonic() + PATIENCE.total_seconds()
    while not (file.parent.is_dir() and file.name in os.listdir(file.parent)):
        if time.monotonic() > deadline:
            raise MeropeError(f"The first node has not written {file}. All nodes must see that folder.")
        time.sleep(0.2)
    return file.read_text()
