"""A private Slurm cluster of real daemons, for the namespaces that tests/slurm/run makes."""

import os
import subprocess

from tests.clusters import wait_for

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill,UsePss
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
MinJobAge=86400
MpiDefault=none
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=12000
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""

_FIELDS = {"number": "%i", "state": "%T", "memory": "%m", "cores": "%c", "limit": "%l", "partition": "%P"}
_FIELDS |= {"account": "%a", "comment": "%k", "folder": "%Z"}


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}
        self._daemons = []

    def __enter__(self):
        folder = self.folder
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(1024))
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "log", "pid", "seed"))
        try:
            self._start("munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
            wait_for((folder / "munge.sock").exists)
            self._start("slurmctld", "-D")
            self._start("slurmd", "-D")
            wait_for(lambda: "idle" in self.call("sinfo", check=False), 60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in reversed(self._daemons):
            daemon.terminate()
            daemon.wait(60)

    def call(self, *command, check=True):
        ran = subprocess.run(
            command, env=os.environ | self.environment, capture_output=True, text=True, check=False
        )
        assert not (check and ran.returncode), ran.stderr
        return ran.stdout

    def jobs(self, folder, states="all"):
        """Those that were submitted from `folder`, oldest first."""
        columns = "|".join(_FIELDS.values())
        lines = self.call("squeue", "--noheader", "--sort=i", f"--states={states}", f"--format={columns}")
        listed = (dict(zip(_FIELDS, line.split("|"), strict=True)) for line in lines.splitlines())
        return [job for job in listed if job["folder"] == str(folder)]

    def _start(self, *command):
        environment = os.environ | self.environment
        self._daemons.append(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
