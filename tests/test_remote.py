"""A runtime on another machine: its sign-in links, and the desktop app at the near end of a real SSH tunnel."""

import io
import json
import os
import pty
import re
import signal
import socket
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import PENGUINS, Agent, eventually, free_port
from providers.services import Services
from scripted_provider import ScriptedProvider
from ssh_tunnel import tunnel_to
from webdriver import field, open_window, running

HOST = socket.gethostname()


def sign_in(agent, link, status=200):
    code = link.partition("#code=")[2]
    return agent.api("POST", "/sign-in", {"code": code}, status=status, headers={"Authorization": None})


@pytest.fixture
def remote(tmp_path_factory):
    """The other machine. The `agent` is then the laptop."""
    remote = Agent(tmp_path_factory.mktemp("remote"))
    remote.env["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"
    # Tests listen on its port again after it has gone.
    with running(remote.command("serve", "--port", free_port()), env=remote.env, stdout=subprocess.DEVNULL):
        eventually((remote.data / "runtime.json").exists)
        yield remote
        remote.close()


def test_serve_shows_a_terminal_a_link_that_works_once_and_outlives_its_ssh_session(agent):
    ours, theirs = pty.openpty()
    environment = agent.env | {"SSH_CONNECTION": "127.0.0.1 1 127.0.0.1 22", "USER": "ada"}
    with running(agent.command("serve", "--port", 0), env=environment, stdout=theirs, stderr=theirs) as serve:
        os.close(theirs)
        with open(ours) as terminal:
            shown = ""
            while "#code=" not in shown:
                shown += terminal.readline()
        serve.send_signal(signal.SIGHUP)
        port, token = agent.address["url"].rpartition(":")[2], agent.address["token"]
        assert f"-L {port}:127.0.0.1:{port} ada@{HOST}\n" in shown and token not in shown
        (link,) = re.findall(r"\S+#code=\S+", shown)
        assert sign_in(agent, link)["token"] == token
        assert "has been used" in sign_in(agent, link, 401)["error"]["message"]
        assert serve.poll() is None
        agent("stop")


def test_no_code_reaches_a_log_and_a_code_expires(agent, tmp_path):
    with Services(tmp_path / "home", agent.env) as services:
        services.serve(agent)
        agent.api("PUT", "/settings/logging", {"level": "debug"})
        used, unused = agent("link"), agent("link", "--local-port", 18000)
        assert unused["link"].startswith("http://127.0.0.1:18000/#") and "-L 18000:127.0.0.1:" in unused["ssh"]
        sign_in(agent, used["link"])
        sign_in(agent, "#code=" + agent.api("POST", "/sign-in/codes", {"seconds": 0})["code"], 401)
        sign_in(agent, "#code=", 401)
        agent("stop")
    printed = (tmp_path / "home/serve.log").read_text()
    assert "scientific-agent link" in printed and "POST /api/v1/sign-in/codes" in printed and "#code" not in printed
    written = printed.encode() + b"".join(path.read_bytes() for path in agent.data.rglob("*") if path.is_file())
    assert not any(it["link"].partition("#code=")[2].encode() in written for it in (used, unused))
    sign_in(agent, unused["link"], 401)


class Stranger(BaseHTTPRequestHandler):
    """Another program on the port of a runtime that has gone. It repeats what `/health` told anyone who asked."""

    def do_GET(self):
        self.server.asked.append(self.path.partition("?")[0])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.health).encode())

    do_OPTIONS = do_GET

    def log_message(self, *_):
        pass


def test_the_window_sends_nothing_to_another_program_on_the_runtimes_port(agent, remote, desktop):
    with (
        tunnel_to(remote.address["url"]) as tunnel,
        open_window(desktop.environment, "--data-dir", agent.data) as window,
    ):
        window.click("This computer")
        connect(window, remote, tunnel)
        health, port = remote.get("/health?challenge=earlier"), int(remote.address["url"].rpartition(":")[2])
        remote("stop")
        # Requests that were on their way when the runtime went are not held back.
        window.wait_for_text("Open the SSH tunnel")
        with ThreadingHTTPServer(("127.0.0.1", port), Stranger) as stranger:
            stranger.health, stranger.asked = health, []
            threading.Thread(target=stranger.serve_forever, daemon=True).start()
            window.wait_for_text("leads to another")
            stranger.shutdown()
    assert set(stranger.asked) == {"/api/v1/health"}


def connect(window, remote, tunnel):
    window.fill(field("Sign-in link"), remote("link", "--local-port", tunnel.port)["link"])
    window.act("//button[normalize-space()='Sign in']", "click", {})
    window.wait_for_text(f"Working on {HOST}")


def test_the_window_sends_files_and_no_variables_to_a_remote_runtime(agent, remote, desktop):
    agent.write("solver/README.md", "Run bin/solve")
    agent.write("solver/.git/HEAD", "")
    agent.write("solver/bin/solve", "#!/bin/sh\n").chmod(0o755)
    # Were they passed on, the key would be accepted or the proxy would be asked.
    laptop = {"LAB_KEY": "sk-of-the-laptop", "http_proxy": f"http://127.0.0.1:{free_port()}"}
    with (
        ScriptedProvider(key=laptop["LAB_KEY"]) as provider,
        tunnel_to(remote.address["url"]) as tunnel,
        open_window(desktop.environment | laptop, "--data-dir", agent.data) as window,
    ):
        remote.use(provider, "--auth-env", "LAB_KEY")
        window.click("This computer")
        window.fill(field("Sign-in link"), "http://model.test:8000/#code=1")
        window.act("//button[normalize-space()='Sign in']", "click", {})
        window.wait_for_text("That is not a sign-in link.")
        connect(window, remote, tunnel)

        window.click("Files")
        window.choose_in_dialog(PENGUINS)
        window.wait_for_text("344 rows")
        window.click("Folder")
        window.choose_in_dialog(agent.folder / "solver")
        window.wait_for_text("Left out: .git.")
        table, solver = remote.get("/attachments?draft=create")["items"]
        assert [it["source"] for it in (table, solver)] == [None, None]
        for sent, path in [(table, PENGUINS), (solver, agent.folder / "solver")]:
            assert sent["profile"]["sha256"] == agent("inspect", path)["sha256"]
        packed = zipfile.ZipFile(io.BytesIO((remote.data / "staging" / solver["id"] / "content").read_bytes()))
        assert packed.getinfo("solver/bin/solve").external_attr >> 16 & 0o100
        assert agent.get("/attachments?draft=create")["items"] == []

        window.go("/settings/providers")
        window.click("Test")
        window.wait_for_text("CREDENTIAL_NOT_FOUND")
        assert provider.requests == []
        window.go("/settings/storage")
        window.wait_for_text(str(remote.data))
        assert not window.evaluate("return document.querySelector('[aria-label^=Reveal]') !== null")


def test_the_window_catches_up_and_leaves_the_remote_runtime_alone(agent, remote, desktop):
    heard, saved = agent.folder / "bus.log", agent.folder / "saved.html"
    with tunnel_to(remote.address["url"]) as tunnel:
        with (
            open_window(desktop.environment, "--data-dir", agent.data) as window,
            heard.open("w") as log,
            running(["dbus-monitor", "--session"], env=desktop.environment, stdout=log),
        ):
            window.click("This computer")
            connect(window, remote, tunnel)
            done = remote.run_script("1 / 0", objective="Short study")
            window.go(f"/runs/{done['run_id']}/report")
            window.click("HTML")
            window.choose_in_dialog(saved)
            eventually(saved.exists)
            assert "Short study" in saved.read_text()

            run = remote.run_script("import time\ntime.sleep(300)", "--detach", objective="Far study")
            window.click("Far study")
            window.wait_for_text("Running")
            eventually(lambda: remote.items(run, "jobs"))

            tunnel.close()
            window.wait_for_text("Open the SSH tunnel")
            remote("stop-jobs", run["run_id"])
            assert remote("wait", run["run_id"], status=1)["status"] == "FAILED"
            window.manage("windowunmap")
            tunnel.open()
            eventually(lambda: "Failed" in window.text() and "is lost" not in window.text())
            eventually(lambda: "Far study" in heard.read_text().partition("member=Notify")[2])
            assert not re.search("A study is running|The runtime stopped", heard.read_text())

        # The app has closed. The runtime is still up, and the next launch goes back to it.
        pid, port = remote.address["pid"], remote.address["url"].rpartition(":")[2]
        agent("stop")
        with open_window(desktop.environment, "--data-dir", agent.data) as window:
            window.wait_for_text("Far study")
            os.kill(pid, signal.SIGKILL)
            window.wait_for_text("Open the SSH tunnel")
            assert remote.address["pid"] == pid and not (agent.data / "runtime.json").exists()
            with running(remote.command("serve", "--port", port), env=remote.env, stdout=subprocess.DEVNULL):
                window.click("Sign in again")
                connect(window, remote, tunnel)
                eventually(lambda: "started again" not in window.text())
                assert (agent.data / "remote.json").stat().st_mode & 0o077 == 0
                window.act("//button[starts-with(@title, 'Machine')]", "click", {})
                window.click("Use this computer")
                window.wait_for_text("This computer")
                assert "Far study" not in window.text() and not (agent.data / "remote.json").exists()
                assert remote("stop")["stopped"]
