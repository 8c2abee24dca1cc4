"""The real programs that stand between a scientist and a provider: keyring, proxies, TLS, GNOME and the Portal.

Each is started for the test alone, on loopback or on a private bus. The host name `model.test` exists only for the
proxies, so a request that reaches it has gone through one.
"""

import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import ExitStack, suppress

from harness import eventually, free_port
from webdriver import running

HOST = "model.test"
PROXY_USER, PROXY_PASSWORD = "ada", "proxy-secret.9Zq"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Services(ExitStack):
    """`environment` is that of a desktop session that holds nothing but what a test starts in it."""

    def __init__(self, folder, environment):
        super().__init__()
        self.folder = folder
        (folder / "run").mkdir(mode=0o700, parents=True)
        self.environment = {
            **environment,
            "HOME": str(folder),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "XDG_DATA_HOME": str(folder / "share"),
            "XDG_RUNTIME_DIR": str(folder / "run"),
            "XDG_CURRENT_DESKTOP": "GNOME",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/run/bus",
            "GSETTINGS_BACKEND": "keyfile",
        }

    def start(self, *command, **options):
        return self.enter_context(running([*map(str, command)], env=self.environment, **QUIET, **options))

    def serve(self, agent):
        """A runtime in the foreground, as the app starts it. Its log goes into `folder`."""
        log = self.enter_context((self.folder / "serve.log").open("w"))
        self.enter_context(running(agent.command("serve", "--port", 0), env=agent.env, stdout=log, stderr=log))
        eventually((agent.data / "runtime.json").exists)

    def run(self, *command):
        done = subprocess.run([*map(str, command)], env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def bus(self):
        """With no service folders, so that nothing starts by itself."""
        configuration = self.folder / "bus.xml"
        configuration.write_text(
            f"<busconfig><type>session</type><listen>{self.environment['DBUS_SESSION_BUS_ADDRESS']}</listen>"
            '<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>'
            "</policy></busconfig>"
        )
        self.start("dbus-daemon", "--nofork", "--config-file", configuration)
        eventually((self.folder / "run/bus").exists)

    def keyring(self):
        command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
        daemon = self.start(*command, stdin=subprocess.PIPE)
        daemon.stdin.write(b"password")
        daemon.stdin.close()
        self.run("gdbus", "wait", "--session", "--timeout", "60", "org.freedesktop.secrets")
        eventually(lambda: "login" in self.secret_service("ReadAlias", "default"))

    def secret_service(self, method, argument):
        target = ["--dest", "org.freedesktop.secrets", "--object-path", "/org/freedesktop/secrets"]
        return self.run(
            "gdbus", "call", "--session", *target, "-m", f"org.freedesktop.Secret.Service.{method}", argument
        )

    def stored_keys(self):
        return self.secret_service("SearchItems", "{}").count("/collection/login/")

    def lock_keyring(self):
        self.secret_service("Lock", "['/org/freedesktop/secrets/collection/login']")

    def portal(self, with_plugin=True):
        hidden = [] if with_plugin else [f"PX_MODULE_PATH={self.folder}/none"]
        self.start("env", *hidden, "/usr/libexec/glib-pacrunner")
        self.start("/usr/libexec/xdg-desktop-portal")
        for name in ("org.gtk.GLib.PACRunner", "org.freedesktop.portal.Desktop"):
            self.run("gdbus", "wait", "--session", "--timeout", "60", name)

    def gnome(self, **settings):
        """`http__host="x"` sets `host` in org.gnome.system.proxy.http."""
        for name, value in settings.items():
            *child, key = name.split("__")
            self.run("gsettings", "set", ".".join(["org.gnome.system.proxy", *child]), key.replace("_", "-"), value)

    def _proxy(self, port, *command):
        hosts = self.folder / "hosts"
        hosts.write_text(f"127.0.0.1 {HOST}\n")
        self.start("bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--ro-bind", hosts, "/etc/hosts", *command)
        eventually(lambda: is_listening(port))
        return port

    def http_proxy(self, with_password=False):
        port = free_port()
        configuration = self.folder / f"tinyproxy-{port}.conf"
        login = f"BasicAuth {PROXY_USER} {PROXY_PASSWORD}\n" if with_password else ""
        configuration.write_text(f"Listen 127.0.0.1\nPort {port}\n{login}")
        return self._proxy(port, "tinyproxy", "-d", "-c", configuration)

    def socks_proxy(self, with_password=False):
        port = free_port()
        login = ["-u", PROXY_USER, "-P", PROXY_PASSWORD] if with_password else []
        return self._proxy(port, "microsocks", "-i", "127.0.0.1", "-p", port, *login)

    def behind_tls(self, port, context):
        """A TLS port that leads to `port`, which makes an HTTP proxy an HTTPS one."""

        def pump(source, sink):
            with suppress(OSError):
                while chunk := source.recv(65536):
                    sink.sendall(chunk)
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                with (
                    suppress(OSError),
                    context.wrap_socket(self.request, server_side=True) as outer,
                    socket.create_connection(("127.0.0.1", port)) as inner,
                ):
                    threading.Thread(target=pump, args=(outer, inner), daemon=True).start()
                    pump(inner, outer)

        server = self.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        return server.server_address[1]


class PrivateAuthority:
    """A CA that no system trusts, as a PEM file and as a DER file."""

    def __init__(self, folder):
        self.folder, self.pem, self.der = folder, folder / "ca.pem", folder / "ca.cer"
        self._make("ca")
        self._openssl("x509", "-in", self.pem, "-outform", "DER", "-out", self.der)

    def _openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.folder, check=True, capture_output=True)

    def _make(self, name, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        self._openssl("req", "-x509", *key, "-subj", f"/CN={name}", "-days", "2", "-out", f"{name}.pem", *more)

    def expired(self):
        """The same authority, as a PEM file that ran out yesterday."""
        self._openssl("x509", "-in", self.pem, "-key", "ca.key", "-days", "-1", "-out", "expired.pem")
        return self.folder / "expired.pem"

    def context(self, names=f"DNS:{HOST},IP:127.0.0.1"):
        extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        self._make("server", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "server.pem", self.folder / "server.key")
        return context
