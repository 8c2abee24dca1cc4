"""The first process in the sandbox of a job that can start warm: warm_request.py LINE ARGUMENT...

It asks the warm interpreter at the other end of the line for a fork, or else starts Python with the arguments itself.
It then reaps orphans until the job exits. Every job waits for it, so it imports only modules that are written in C.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

PIDFD_OPEN = 434


def own_descriptor() -> int:
    if hasattr(posix, "pidfd_open"):
        return posix.pidfd_open(1)
    import ctypes

    return int(ctypes.CDLL(None).syscall(PIDFD_OPEN, 1, 0))


def adopt_a_fork(line: _socket.socket) -> int | None:
    (report, reporter), (listener, consent) = posix.pipe(), posix.pipe()
    lent = [own_descriptor(), reporter, listener]
    try:
        numbers = b"".join(it.to_bytes(4, sys.byteorder, signed=True) for it in [0, 1, 2, *lent])
        line.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
    except OSError:
        return None
    finally:
        # No code of the job's runs while anything in its sandbox has a way to the warm interpreter.
        line.close()
        for descriptor in lent:
            if descriptor >= 0:
                posix.close(descriptor)
    # The report ends when the forks in between have, and the job is then a child of this process.
    job = b"".join(iter(lambda: posix.read(report, 16), b""))
    if job:
        posix.write(consent, b".")
    return int(job) if job else None


def start_cold(arguments: list[str]) -> int:
    if not (job := posix.fork()):
        posix.execv(sys.executable, [sys.executable, *arguments])
    return job


def main() -> None:
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    job = adopt_a_fork(_socket.socket(fileno=int(sys.argv[1]))) or start_cold(sys.argv[2:])
    posix.closerange(3, 2**31 - 1)
    while (ended := posix.wait())[0] != job:
        pass
    code = posix.waitstatus_to_exitcode(ended[1])
    posix._exit(code if code >= 0 else 128 - code)


main()
