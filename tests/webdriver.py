"""Drives the real desktop window, on a virtual display, through WebKit's WebDriver.

To look at it:  python tests/webdriver.py DATA_DIR OUT_PREFIX [--size 900x600] [--dark] ROUTE...
"""

import argparse
import base64
import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from harness import BINARY, LOOPBACK, eventually, free_port

SHELL = BINARY.with_name("scientific-agent-desktop")
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


class DriverError(Exception):
    pass


def patiently(attempt, describe):
    """The first true value of `attempt`, which may fail while a server starts or a page changes."""

    def tolerant():
        with contextlib.suppress(DriverError, OSError):
            return attempt()

    try:
        return eventually(tolerant)
    except AssertionError:
        raise AssertionError(f"Gave up waiting for {describe()}") from None


@contextlib.contextmanager
def running(command, **options):
    """A process in a group of its own, which is ended with it."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)


@contextlib.contextmanager
def display(*options):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp", *options]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f":{server.stdout.readline().strip()}"


@contextlib.contextmanager
def open_window(environment, *arguments, shell=SHELL):
    """The app, kept away from the user's own display, session bus and saved window."""
    with display() as screen, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        port = free_port()
        environment = {"DBUS_SESSION_BUS_ADDRESS": "disabled:", **environment} | {
            "DISPLAY": screen,
            "GDK_BACKEND": "x11",
            "NO_AT_BRIDGE": "1",
            "TAURI_WEBVIEW_AUTOMATION": "true",
            "XDG_CONFIG_HOME": home,
            "XDG_DATA_HOME": home,
        }
        with running(["WebKitWebDriver", "--host=127.0.0.1", f"--port={port}"], env=environment):
            window = Window(f"http://127.0.0.1:{port}", environment)
            patiently(lambda: window.call("GET", "/status"), lambda: "the driver")
            options = {"webkitgtk:browserOptions": {"binary": str(shell), "args": [str(it) for it in arguments]}}
            session = window.call("POST", "/session", {"capabilities": {"alwaysMatch": options}})
            window.url += f"/session/{session['sessionId']}"
            yield window


def field(label):
    typed_in = "self::input or self::textarea"
    return f"//*[{typed_in}][@aria-label='{label}' or @id=//label[normalize-space()='{label}']/@for]"


class Window:
    def __init__(self, url, environment):
        self.url, self.environment = url, environment

    def call(self, method, path, body=None):
        request = urllib.request.Request(self.url + path, None if body is None else json.dumps(body).encode())
        request.method = method
        try:
            with LOOPBACK.open(request, timeout=120) as reply:
                return json.load(reply)["value"]
        except urllib.error.HTTPError as error:
            raise DriverError(error.read().decode()) from None

    def evaluate(self, script, *arguments):
        return self.call("POST", "/execute/sync", {"script": script, "args": arguments})

    def text(self):
        return self.evaluate("return document.body.innerText")

    def wait_for_text(self, text):
        patiently(lambda: text in self.text(), lambda: f"{text!r} in:\n{self.text()}")

    def act(self, xpath, action, body):
        def attempt():
            element = self.call("POST", "/element", {"using": "xpath", "value": xpath})
            # WebKit's driver scrolls the page to an element, but not a dialog.
            self.evaluate("arguments[0].scrollIntoView({block: 'center'})", element)
            self.call("POST", f"/element/{element[ELEMENT]}/{action}", body)
            return True

        patiently(attempt, lambda: f"{xpath} in:\n{self.text()}")

    def click(self, label):
        """The last enabled control whose text starts so. A dialog comes after the page that it covers."""
        control = "self::a or self::button or @role='tab' or self::label"
        usable = "not(@disabled or @aria-disabled='true')"
        self.act(f"(//*[{control}][{usable}][starts-with(normalize-space(), '{label}')])[last()]", "click", {})

    def fill(self, xpath, text):
        self.act(xpath, "clear", {})
        self.act(xpath, "value", {"text": text})

    def go(self, route):
        self.evaluate("history.pushState(null, '', arguments[0])", route)

    def manage(self, *command):
        """Does what a window manager would, which WebDriver cannot for a window that the app made."""
        find = ["search", "--sync", "--onlyvisible", "--name", "^Scientific Agent$"]
        subprocess.run(["xdotool", *find, *command], env=self.environment, check=True)

    def choose_in_dialog(self, path):
        """Types a path into the native file dialog, once one is open."""

        def xdotool(*words):
            return subprocess.run(["xdotool", *words], env=self.environment, capture_output=True, text=True).stdout

        def dialog():
            return xdotool("search", "--onlyvisible", "--name", "^(Attach|Save)").strip()

        xdotool("windowfocus", "--sync", eventually(dialog))
        # No folder can be chosen while it shows the recent files.
        xdotool("key", "alt+Home", "sleep", "0.5", "key", "ctrl+l", "ctrl+a")
        xdotool("type", str(path))
        # The dialog takes Return only once it has looked the path up.
        eventually(lambda: xdotool("key", "Return", "sleep", "0.5") or not dialog())

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("GET", "/screenshot")))


def main():
    parser = argparse.ArgumentParser(description="Saves a screenshot of each route, as OUT_PREFIX0.png and so on.")
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("out_prefix")
    parser.add_argument("routes", nargs="+")
    parser.add_argument("--size", default="1280x800")
    parser.add_argument("--dark", action="store_true")
    arguments = parser.parse_args()
    environment = {name: value for name, value in os.environ.items() if name != "DBUS_SESSION_BUS_ADDRESS"}
    environment |= {"GTK_THEME": "Adwaita:dark" if arguments.dark else "Adwaita"}
    with open_window(environment, "--data-dir", arguments.data_dir.resolve()) as window:
        window.manage("windowsize", *arguments.size.split("x"))
        patiently(window.text, lambda: "the page")
        for number, route in enumerate(arguments.routes):
            window.go(route)
            time.sleep(1.5)
            window.screenshot(f"{arguments.out_prefix}{number}.png")


if __name__ == "__main__":
    main()
