"""A private HTCondor pool of real daemons, for the network namespace that tests/htcondor/run makes."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from tests.clusters import wait_for

CONFIG = """\
RELEASE_DIR = {release}
LIBEXEC = $(RELEASE_DIR)/libexec/condor
LOCAL_DIR = {folder}
LOCAL_CONFIG_FILE =
LOCAL_CONFIG_DIR =
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
CONDOR_HOST = {address}
COLLECTOR_HOST = {address}:{port}
NETWORK_INTERFACE = {address}
NETWORK_HOSTNAME = localhost
BIND_ALL_INTERFACES = False
ENABLE_IPV6 = False
USE_SHARED_PORT = False
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS
SEC_PASSWORD_DIRECTORY = $(LOCAL_DIR)/keys
SEC_TOKEN_POOL_SIGNING_KEY_FILE = $(LOCAL_DIR)/keys/POOL
SEC_TOKEN_DIRECTORY = $(LOCAL_DIR)/tokens
FILETRANSFER_PLUGINS =
ENABLE_URL_TRANSFERS = False
SINGULARITY =
DOCKER =
RUNBENCHMARKS = False
ENABLE_KERNEL_TUNING = False
BASE_CGROUP =
MAIL = /bin/true
NUM_CPUS = 12
MEMORY = 12000
use FEATURE : PartitionableSlot
MEMORY_EXCEEDED = (MemoryUsage =!= undefined && MemoryUsage > Memory)
use POLICY : WANT_HOLD_IF(MEMORY_EXCEEDED, 102, memory usage exceeded request_memory)
WANT_VACATE = True
"""

FOLDERS = ("LOG", "SPOOL", "EXECUTE", "LOCK", "RUN")
RIGHTS = ("READ", "WRITE", "DAEMON", "NEGOTIATOR", "ADMINISTRATOR")
INTERVALS = (
    "NEGOTIATOR_INTERVAL",
    "NEGOTIATOR_CYCLE_DELAY",
    "NEGOTIATOR_MIN_INTERVAL",
    "SCHEDD_INTERVAL",
    "SCHEDD_MIN_INTERVAL",
    "UPDATE_INTERVAL",
    "POLLING_INTERVAL",
    "STARTER_UPDATE_INTERVAL",
    "STARTER_INITIAL_UPDATE_INTERVAL",
    "PERIODIC_EXPR_INTERVAL",
    "PID_SNAPSHOT_INTERVAL",
    "PROCD_MAX_SNAPSHOT_INTERVAL",
)


_UNPRIVILEGED = ("setpriv", "--ambient-caps=-all", "--inh-caps=-all")


class Pool:
    def __init__(self, folder, hosts=(), hidden=None, settings=""):
        """The named execute `hosts` each have a network namespace, and cannot see the folder `hidden`.

        Without any, jobs run on the submit host.
        """
        self.folder = folder
        self._hosts, self._hidden, self._settings = hosts, hidden, settings
        self._masters = []
        self.environment = {"CONDOR_CONFIG": str(folder / "condor_config")}

    def __enter__(self):
        user = pwd.getpwuid(os.getuid()).pw_name
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        release = Path(shutil.which("condor_master")).resolve().parents[1]
        lines = [f"{name} = $(LOCAL_DIR)/{name.lower()}" for name in FOLDERS]
        lines += [f"ALLOW_{right} = {user}@*" for right in RIGHTS] + [f"{name} = 1" for name in INTERVALS]
        lines += [
            self._settings,
            *(["DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD"] if self._hosts else []),
        ]
        address = "10.77.0.1" if self._hosts else "127.0.0.1"
        config = CONFIG.format(release=release, folder=self.folder, port=port, address=address)
        (self.folder / "condor_config").write_text(config + "\n".join(lines) + "\n")
        for name in (*FOLDERS, "keys", "tokens"):
            (self.folder / name.lower()).mkdir()
        # The Python bindings cannot authenticate through the file system, so they get a token.
        self._secret("keys/POOL", os.urandom(32).hex())
        self._secret("tokens/own", self.call("condor_token_create", "-identity", f"{user}@localhost"))
        try:
            if self._hosts:
                self._network(
                    f"link add name pool type bridge\naddress add {address}/24 dev pool\nlink set pool up"
                )
            self._masters.append(
                subprocess.Popen([*_UNPRIVILEGED, "condor_master", "-f"], env=os.environ | self.environment)
            )
            for number, host in enumerate(self._hosts, start=2):
                self._start_host(host, f"10.77.0.{number}")
            wait_for(
                lambda: self._names("-schedd") and len(self._names("-startd")) >= max(len(self._hosts), 1)
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for master in reversed(self._masters):
            master.send_signal(signal.SIGQUIT)
            master.wait(60)

    def call(self, *command, check=True):
        ran = subprocess.run(
            command, env=os.environ | self.environment, capture_output=True, text=True, check=False
        )
        assert not (check and ran.returncode), ran.stderr
        return ran.stdout

    def jobs(self, command, folder):
        """The ads of `condor_q` or `condor_history` that were submitted from `folder`, oldest first."""
        ads = json.loads(self.call(command, "-json").strip() or "[]")
        return sorted((ad for ad in ads if ad["Iwd"] == str(folder)), key=lambda ad: ad["ClusterId"])

    def _names(self, kind):
        return self.call("condor_status", kind, "-af", "Name", check=False).split()

    def _start_host(self, name, address):
        own = {folder: self.folder / name / folder.lower() for folder in FOLDERS}
        for path in own.values():
            path.mkdir(parents=True)
        own |= {"DAEMON_LIST": "MASTER STARTD", "NETWORK_INTERFACE": address, "NETWORK_HOSTNAME": name}
        script = (
            f'mount -t tmpfs none "$0" && hostname {name} && echo && read joined && ip link set lo up && '
            f'ip address add {address}/24 dev cable && ip link set cable up && exec "$@"'
        )
        master = subprocess.Popen(
            [
                "unshare",
                "--net",
                "--mount",
                "--uts",
                "sh",
                "-c",
                script,
                self._hidden,
                *_UNPRIVILEGED,
                "condor_master",
                "-f",
            ],
            env=os.environ | self.environment | {f"_CONDOR_{key}": str(value) for key, value in own.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._masters.append(master)
        master.stdout.readline()
        self._network(f"link add name {name} type veth peer name cable netns {master.pid}")
        self._network(f"link set {name} master pool up")
        master.stdin.write(b"\n")
        master.stdin.close()

    def _network(self, commands):
        subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)

    def _secret(self, name, text):
        (self.folder / name).touch(0o600)
        (self.folder / name).write_text(text)
