"""A real Slurm on loopback. As a script, it prints the slurm.conf's path of one node with no accounting, and waits."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import eventually, free_port

USER = pwd.getpwuid(os.geteuid()).pw_name
CONFIGURATION = """
ClusterName={name}
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={munge}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=20000 Gres=gpu:1
PartitionName=debug Nodes=ALL Default=YES State=UP
PartitionName=short Nodes=ALL MaxTime=5 State=UP
PartitionName=minute Nodes=ALL MaxTime=1 State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
"""
ACCOUNTING = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={port}
AccountingStoragePass={munge}
AccountingStorageEnforce=limits,qos
"""
DATABASE = """
AuthInfo=socket={munge}
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdPort={port}
SlurmUser={user}
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser={user}
"""


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, f"These tests need {name}, which `cargo xtask test` installs."
    return path


class Slurm:
    """A cluster of one node. `settings` are further lines of its slurm.conf."""

    def __init__(self, name="test", settings="", munge=None):
        # A socket's path has to be short.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.daemons = {}
        self.munge = munge or self.folder / "munge.socket"
        fields = {"name": name, "munge": self.munge, "ports": [free_port(), free_port()], "user": USER}
        (self.folder / "slurm.conf").write_text(CONFIGURATION.format(folder=self.folder, **fields) + settings)
        # Slurm hands out a GPU by its device file, and any will do.
        (self.folder / "gres.conf").write_text("Name=gpu File=/dev/full\n")

    def __enter__(self):
        try:
            if not self.munge.exists():
                subprocess.run([program("mungekey"), "-c", "-k", self.folder / "munge.key"], check=True)
                files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ["key", "pid", "seed", "log"]]
                self.start("munged", "-F", "--force", f"--socket={self.munge}", *files)
                eventually(self.munge.exists)
            self.begin()
        except BaseException:
            self.__exit__()
            raise
        return self

    def begin(self):
        self.start("slurmctld", "-D")
        self.start("slurmd", "-D", "-N", "localhost")
        eventually(lambda: self("sinfo", "-h", "-p", "debug", "-o", "%T", check=False) == "idle")

    def __exit__(self, *_):
        for name in reversed(list(self.daemons)):
            self.stop(name)
        shutil.rmtree(self.folder)

    def __call__(self, name, *arguments, check=True):
        """What one of Slurm's commands prints."""
        done = subprocess.run([program(name), *arguments], env=self.env, cwd="/", capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def start(self, name, *arguments, **options):
        with (self.folder / f"{name}.log").open("a") as log:
            options |= {"env": self.env, "cwd": self.folder, "stdout": log, "stderr": log}
            self.daemons[name] = subprocess.Popen([program(name), *arguments], **options)

    def stop(self, name):
        daemon = self.daemons.pop(name)
        daemon.terminate()
        daemon.wait()

    def queue(self, fields="%i", states=None):
        """A line for each job that waits or runs, or that is in these states."""
        return self("squeue", "-h", "-r", "-o", fields, *(["-t", states] if states else [])).splitlines()

    def hold(self):
        """Jobs wait in the queue from now on."""
        self("scontrol", "update", "PartitionName=debug", "State=DOWN")

    def release(self):
        self("scontrol", "update", "PartitionName=debug", "State=UP")

    def clear(self):
        self("scancel", f"--user={USER}")
        eventually(lambda: not self.queue())
        self.release()


class Login(Slurm):
    """A site's login node. It keeps the accounts, and its own cluster is down."""

    def __init__(self):
        super().__init__("home")
        fields = {"munge": self.munge, "port": free_port(), "user": USER, "folder": self.folder}
        self.accounting = ACCOUNTING.format(**fields)
        with (self.folder / "slurm.conf").open("a") as settings:
            settings.write(self.accounting)
        (self.folder / "slurmdbd.conf").touch(0o600)
        (self.folder / "slurmdbd.conf").write_text(DATABASE.format(**fields))

    def begin(self):
        data = self.folder / "database"
        options = ["--no-defaults", f"--datadir={data}", f"--user={USER}", "--innodb-log-file-size=8M"]
        options += ["--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run([program("mariadb-install-db"), *options, "--skip-test-db"], check=True, capture_output=True)
        self.start("mariadbd", *options, "--skip-networking", f"--socket={data}/socket")
        eventually((data / "socket").exists)
        self.env["MYSQL_UNIX_PORT"] = str(data / "socket")
        self.start("slurmdbd", "-D")
        eventually(lambda: "normal" in self("sacctmgr", "show", "qos", check=False))


@contextlib.contextmanager
def site(settings, **limits):
    """A login node, and the cluster `other` that it can reach. Each of `limits` is a QOS that the user may choose."""
    with Login() as login:
        for name, limit in limits.items():
            login("sacctmgr", "-i", "add", "qos", name, limit)
        login("sacctmgr", "-i", "add", "cluster", "other")
        login("sacctmgr", "-i", "add", "account", "lab")
        login(
            "sacctmgr", "-i", "add", "user", USER, "Account=lab", f"QOS=normal,{','.join(limits)}", "DefaultQOS=normal"
        )
        login("sacctmgr", "-i", "modify", "user", USER, "set", "DefaultAccount=lab", check=False)
        with Slurm("other", login.accounting + settings, login.munge) as other:
            yield login, other


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Slurm() as cluster:
        print(cluster.env["SLURM_CONF"], flush=True)
        signal.pause()
