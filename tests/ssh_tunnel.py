"""A real `ssh -L` through an sshd of its own on loopback, with keys of its own. It reads nothing in ~/.ssh.

As a script, it forwards to the URL given, prints its port, and then takes `open`, `close`, `freeze` or `thaw` a line.
"""

import contextlib
import getpass
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import eventually, free_port
from providers.services import is_listening
from webdriver import running


def wait_for_port(process, port):
    eventually(lambda: is_listening(port) or process.poll() is not None)
    assert process.poll() is None, f"{process.args[0]} ended"


class Tunnel:
    def __init__(self, options, url):
        self.options, self.far_end, self.port = options, url.removeprefix("http://"), free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def open(self):
        forward = ["-N", "-o", "ExitOnForwardFailure=yes", "-L", f"127.0.0.1:{self.port}:{self.far_end}"]
        self.ssh = subprocess.Popen(["ssh", *forward, *self.options], stdin=subprocess.DEVNULL)
        wait_for_port(self.ssh, self.port)

    def close(self):
        self.ssh.kill()
        self.ssh.wait()

    def freeze(self):
        """As after a laptop's sleep: connections stay open, and nothing passes."""
        self.ssh.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.ssh.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def sshd():
    """Yields the arguments with which `ssh` logs in."""
    with tempfile.TemporaryDirectory() as folder:
        folder, port = Path(folder), free_port()
        for name in ["host", "user"]:
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        if os.geteuid() == 0:
            # Its service would make this, and sshd as root does not start without it.
            Path("/run/sshd").mkdir(exist_ok=True)
        server = {
            "ListenAddress": f"127.0.0.1:{port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "user.pub",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",
            "PermitUserRC": "no",
            "PidFile": "none",
        }
        client = {
            "IdentityFile": folder / "user",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "UserKnownHostsFile": folder / "known_hosts",
            "BatchMode": "yes",
            "LogLevel": "ERROR",
        }
        settings = [[f"-o{name}={value}" for name, value in side.items()] for side in (server, client)]
        with running(["/usr/sbin/sshd", "-D", "-E", folder / "log", "-f", os.devnull, *settings[0]]) as process:
            wait_for_port(process, port)
            yield ["-F", os.devnull, *settings[1], "-p", str(port), f"{getpass.getuser()}@127.0.0.1"]


@contextlib.contextmanager
def tunnel_to(url):
    with sshd() as options:
        tunnel = Tunnel(options, url)
        tunnel.open()
        try:
            yield tunnel
        finally:
            tunnel.close()


def main():
    with tunnel_to(sys.argv[1]) as tunnel:
        print(tunnel.port, flush=True)
        for line in sys.stdin:
            getattr(tunnel, line.strip())()
            print("done", flush=True)


if __name__ == "__main__":
    main()
