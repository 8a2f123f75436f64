"""Real servers for tests: each on loopback, on a free port, with a store of its own."""

import getpass
import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

from shelftune.ollama.server import ollama_program, started_server

SEARCHED = f"{os.environ['PATH']}:/usr/sbin"


def own_server(home, program=None):
    environment = os.environ | {"HOME": str(home), "OLLAMA_MODELS": str(home / "models")}
    return started_server(program or ollama_program(), home / "server.log", environment)


def require(holds, what):
    """CI must never skip."""
    if not holds:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This test needs {what}.")


def installed(*names):
    paths = [shutil.which(name, path=SEARCHED) for name in names]
    require(all(paths), ", ".join(names))
    return paths


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, log):
    with log.open("a") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def watched(url):
    """Another address for a server. Yields it, and the bytes that are sent through it."""
    sent = bytearray()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server:
                while True:
                    source = select.select([self.request, server], [], [])[0][0]
                    if not (block := source.recv(1 << 16)):
                        return
                    (self.request if source is server else server).sendall(block)
                    sent.extend(b"" if source is server else block)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}", sent
        finally:
            relay.shutdown()


@contextmanager
def sshd(folder):
    """Yields the daemon, and the `ssh` keys that reach it. Commands are run by zsh."""
    daemon, zsh, *_ = installed("sshd", "zsh", "ssh", "rsync")
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # noqa: PTH103
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nPasswordAuthentication no\n"
        f"SetEnv HOME={folder} OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1\n"
        f'ForceCommand exec {zsh} -c "$SSH_ORIGINAL_COMMAND"\n'
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(f"UserKnownHostsFile {folder}/known_hosts\nIdentitiesOnly yes\n")
    with running([daemon, "-De", "-f", folder / "sshd_config"], folder / "log") as process:
        wait_until(lambda: listens(port))
        keys = {"host": f"{getpass.getuser()}@127.0.0.1", "port": port}
        yield process, keys | {"key": str(folder / "user"), "config": str(folder / "config")}


SLURM = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket,cred_expire=10
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=5
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=gpu:1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=gpu Nodes={host} Default=YES State=UP
PartitionName=urgent Nodes={host} PriorityTier=2 State=UP
"""


@contextmanager
def slurm(folder):
    """One node with a stand-in GPU. Yields the environment in which Slurm's commands find it.

    It has a network of its own, with only loopback, so its jobs are offline as a real node's are.
    """
    munged, controller, node, *_ = installed("munged", "slurmctld", "slurmd", "ip", "nsenter")
    require(os.getuid() == 0, "root, to start slurmd")
    host, settings = socket.gethostname().partition(".")[0], folder / "slurm.conf"
    settings.write_text(SLURM.format(host=host, ports=[free_port(), free_port()], folder=folder))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "munge.key").chmod(0o600)
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    log = folder / "log"
    with ExitStack() as stack:
        # Without a second address, name look-ups take the machine to have no IPv4.
        script = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo up && exec sleep inf"
        holder = stack.enter_context(running(["unshare", "--net", "sh", "-c", script], log))
        wait_until(log.read_text)
        require(log.read_text() == "up\n", "to make a network namespace")
        inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net", "env", f"SLURM_CONF={settings}"]
        stack.enter_context(
            running([munged, "-Ff", f"--socket={folder}/munge.socket", *files], log)
        )
        wait_until((folder / "munge.socket").exists)
        for daemon in (controller, node):
            stack.enter_context(running([*inside, daemon, "-D"], log))
        (folder / "bin").mkdir()
        for name in ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue"):
            (script := folder / "bin" / name).write_text(
                f'#!/bin/sh\nexec {" ".join(inside)} {shutil.which(name)} "$@"\n'
            )
            script.chmod(0o755)
        # Snakemake's jobstep plugin drops SLURM_CONF before it calls srun.
        (script := folder / "bin/srun").write_text(
            f'#!/bin/sh\nSLURM_CONF={settings} exec {shutil.which("srun")} "$@"\n'
        )
        script.chmod(0o755)
        wait_until(lambda: "idle" in subprocess.getoutput(f"{folder}/bin/sinfo"))
        yield {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
