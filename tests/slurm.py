"""A real Slurm of one node on loopback, with no accounting. As a script, it prints its slurm.conf's path and waits."""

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
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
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


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, f"These tests need {name}, which `cargo xtask test` installs."
    return path


class Slurm:
    def __init__(self):
        # A socket's path has to be short.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.daemons = {}

    def __enter__(self):
        ports = [free_port(), free_port()]
        (self.folder / "slurm.conf").write_text(CONFIGURATION.format(folder=self.folder, ports=ports, user=USER))
        # Slurm hands out a GPU by its device file, and any will do.
        (self.folder / "gres.conf").write_text("Name=gpu File=/dev/full\n")
        try:
            subprocess.run([program("mungekey"), "-c", "-k", self.folder / "munge.key"], check=True)
            files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ["key", "pid", "seed", "log"]]
            self.start("munged", "-F", "--force", f"--socket={self.folder}/munge.socket", *files)
            eventually((self.folder / "munge.socket").exists)
            self.start("slurmctld", "-D")
            self.start("slurmd", "-D", "-N", "localhost")
            eventually(lambda: self("sinfo", "-h", "-p", "debug", "-o", "%T", check=False) == "idle")
        except BaseException:
            self.__exit__()
            raise
        return self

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


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Slurm() as cluster:
        print(cluster.env["SLURM_CONF"], flush=True)
        signal.pause()
