"""A private HTCondor pool of real daemons, which listens on the loopback interface alone."""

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
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:{port}
NETWORK_INTERFACE = 127.0.0.1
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


class Pool:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"CONDOR_CONFIG": str(folder / "condor_config")}

    def __enter__(self):
        user = pwd.getpwuid(os.getuid()).pw_name
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        release = Path(shutil.which("condor_master")).resolve().parents[1]
        lines = [f"{name} = $(LOCAL_DIR)/{name.lower()}" for name in FOLDERS]
        lines += [f"ALLOW_{right} = {user}@*" for right in RIGHTS] + [f"{name} = 1" for name in INTERVALS]
        config = CONFIG.format(release=release, folder=self.folder, port=port)
        (self.folder / "condor_config").write_text(config + "\n".join(lines) + "\n")
        for name in (*FOLDERS, "keys", "tokens"):
            (self.folder / name.lower()).mkdir()
        # The Python bindings cannot authenticate through the file system, so they get a token.
        self._secret("keys/POOL", os.urandom(32).hex())
        self._secret("tokens/own", self.call("condor_token_create", "-identity", f"{user}@localhost"))
        self._master = subprocess.Popen(["condor_master", "-f"], env=os.environ | self.environment)
        try:
            wait_for(
                lambda: all(
                    self.call("condor_status", kind, "-af", "Name", check=False)
                    for kind in ("-startd", "-schedd")
                )
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._master.send_signal(signal.SIGQUIT)
        self._master.wait(60)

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

    def _secret(self, name, text):
        (self.folder / name).touch(0o600)
        (self.folder / name).write_text(text)
