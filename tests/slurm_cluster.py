"""A real Slurm with two nodes on this machine, on loopback, in a folder and on ports of its own.

Nodes n1 and n2 have 4 cores and 8000 MB each, and n2 has two pretended GPUs. The partitions are `main` (the default)
and `brief` (two minutes at most).
"""

import contextlib
import ipaddress
import os
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tests.support import missing

SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin"

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
SlurmdUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge/socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=30
BatchStartTimeout=120
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=3
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4 RealMemory=8000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=4 RealMemory=8000 Gres=gpu:2
PartitionName=main Nodes=n1,n2 Default=YES MaxTime=INFINITE State=UP
PartitionName=brief Nodes=n1,n2 MaxTime=2 State=UP
"""
ACCOUNTING_CONFIG = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={ports[3]}
AccountingStoragePass={folder}/munge/socket
"""
#: Small, and never waiting for the disk.
THROWAWAY_DATABASE = ["--innodb-log-file-size=4M", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]
DATABASE_CONFIG = """\
AuthType=auth/munge
AuthInfo=socket={folder}/munge/socket
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={ports[3]}
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={ports[4]}
StorageUser=root
PidFile={folder}/slurmdbd.pid
LogFile={folder}/slurmdbd.log
"""


class SlurmCluster:
    """Add `environment` to that of any process that should talk to this cluster."""

    def __init__(self, folder, ports):
        self.folder = folder
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}
        self._ports = ports
        self._daemons = []

    def run(self, *command, check=True):
        """Run one of Slurm's commands, and return its output."""
        environment = os.environ | self.environment | {"PATH": SEARCH_PATH}
        return subprocess.run(command, env=environment, check=check, capture_output=True, text=True, timeout=120).stdout

    def succeeds(self, *command):
        try:
            self.run(*command)
        except subprocess.CalledProcessError:
            return False
        return True

    def start(self, accounting, settings):
        for name in ("state", "n1", "n2", "munge"):
            (self.folder / name).mkdir()
        self._write("slurm.conf", CONFIG + (ACCOUNTING_CONFIG if accounting else "") + settings)
        self._write("gres.conf", "NodeName=n2 Name=gpu File={folder}/gpu[0-1]\n")
        for number in range(2):
            os.mknod(self.folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        self._start_munge()
        if accounting:
            self._start_database()
        self._spawn("slurmctld", "-D")
        self._spawn("slurmd", "-D", "-N", "n1")
        self._spawn("slurmd", "-D", "-N", "n2")
        self._wait(lambda: self.run("sinfo", "-h", "-p", "main", "-o", "%D %T", check=False) == "2 idle\n")

    def cancel_all(self):
        self.run("scancel", "--me")
        self._wait(lambda: not self.run("squeue", "-h"))

    def stop(self):
        """Their state goes with the folder, so they are not given the many seconds in which to save it."""
        for daemon in reversed(self._daemons):
            if daemon.poll() is None:
                helpers = psutil.Process(daemon.pid).children(recursive=True)
                daemon.kill()
                for helper in helpers:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        helper.kill()
            daemon.wait()

    def _start_munge(self):
        munge = self.folder / "munge"
        self.run("mungekey", "-c", "-k", munge / "key")
        files = [f"--{name}-file={munge / name}" for name in ("key", "pid", "log", "seed")]
        self._spawn("munged", "--foreground", f"--socket={munge / 'socket'}", *files)
        self._wait(lambda: self.succeeds("munge", "--no-input", f"--socket={munge / 'socket'}"))

    def _start_database(self):
        common = ["--no-defaults", "--user=root", f"--datadir={self.folder / 'db'}", *THROWAWAY_DATABASE]
        self.run("mariadb-install-db", *common, "--auth-root-authentication-method=normal", "--skip-test-db")
        address = ["--bind-address=127.0.0.1", f"--port={self._ports[4]}", f"--socket={self.folder / 'db.sock'}"]
        self._spawn("mariadbd", *common, *address, f"--pid-file={self.folder / 'db.pid'}")
        self._wait((self.folder / "db.pid").exists)
        self._write("slurmdbd.conf", DATABASE_CONFIG).chmod(0o600)
        daemon = self._spawn("slurmdbd", "-D")
        self._wait(lambda: any(c.status == "LISTEN" for c in psutil.Process(daemon.pid).net_connections()))

    def _write(self, name, template):
        (self.folder / name).write_text(template.format(folder=self.folder, ports=self._ports))
        return self.folder / name

    def _spawn(self, *command):
        environment = os.environ | self.environment | {"PATH": SEARCH_PATH}
        with open(self.folder / "daemons.log", "a") as log:
            self._daemons.append(subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=self.folder))
        return self._daemons[-1]

    def _wait(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            alive = all(daemon.poll() is None for daemon in self._daemons)
            assert alive and time.monotonic() < deadline, (self.folder / "daemons.log").read_text()[-3000:]
            time.sleep(0.1)


@contextlib.contextmanager
def running_cluster(accounting=False, settings=""):
    """`settings` are more lines for slurm.conf. Skips the test where Slurm cannot run."""
    programs = ["slurmctld", "slurmd", "sbatch", "munged"] + (["slurmdbd", "mariadbd"] if accounting else [])
    if absent := [name for name in programs if not shutil.which(name, path=SEARCH_PATH)]:
        missing(f"needs Slurm, but {', '.join(absent)} cannot be found (docs/clusters.md names the packages)")
    if os.geteuid() != 0:
        missing("needs root, to start Slurm's daemons")
    if not _host_name_is_loopback():
        missing("Slurm listens on the address of the host's name, which here is not loopback")
    with (
        tempfile.TemporaryDirectory(prefix="slurm-", ignore_cleanup_errors=True) as folder,
        _reserved_ports(5) as ports,
    ):
        os.chmod(folder, 0o755)
        cluster = SlurmCluster(Path(folder), ports)
        try:
            cluster.start(accounting, settings)
            yield cluster
            cluster.cancel_all()
        finally:
            cluster.stop()


def _host_name_is_loopback():
    try:
        return ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback
    except OSError:
        return False


@contextlib.contextmanager
def _reserved_ports(count):
    """Bound, so that the system gives them to nobody else, but not listened on, so that the daemons can bind too."""
    with contextlib.ExitStack() as stack:
        holders = [stack.enter_context(socket.socket()) for _ in range(count)]
        for holder in holders:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        yield [holder.getsockname()[1] for holder in holders]
