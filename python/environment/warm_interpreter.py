"""A warm interpreter: it imports packages once, and forks into the sandbox of each job that asks.

It is the `sitecustomize` of a Python that was started with the jobs' own arguments and variables. Only a fork that has
entered a job's sandbox returns from here, and Python then runs that job's program as it would after a cold start.

The process that stays has no job's folder, and is sent nothing but descriptors. `warm_request.py` is the other side.
"""

import ctypes
import gc
import os
import resource
import signal
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress

# Mounts, control groups, host name, IPC, users, processes and network.
EVERY_NAMESPACE = 0x7E020000
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 4, 22, 24, 38
SECCOMP_MODE_FILTER, CAPABILITY_VERSION = 2, 0x20080522
MOST_DESCRIPTORS = 2**31 - 1
LIMITS = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]
LIBC = ctypes.CDLL(None)


def warm_up(packages: list[str], system_calls: bytes, idle_seconds: int) -> None:
    try:
        os.closerange(3, MOST_DESCRIPTORS)
        line = socket.socket(fileno=0)
        # Sent first, so that sandboxes are set up while the packages load.
        namespace = os.open("/proc/self/ns/user", os.O_RDONLY)
        socket.send_fds(line, [b"."], [namespace])
        os.close(namespace)
        renew = load(packages)
        line.settimeout(idle_seconds)
        enter(fork_on_request(line), system_calls)
        renew()
    except BaseException:
        # Python would report an error here and go on to the program, wherever this process then is.
        os._exit(1)


def load(packages: list[str]) -> Callable[[], None]:
    """Returns what makes a fork as good as a process that has imported them itself."""
    gc.disable()
    for package in packages:
        __import__(package)
    from numpy.random import BitGenerator
    from threadpoolctl import ThreadpoolController

    kinds = set(BitGenerator.__subclasses__())
    generators = [it for it in gc.get_objects() if type(it) in kinds]
    # The system's seeds have 128 bits. One that a package chose is the same in every process, and stays.
    unseeded = [it for it in generators if getattr(it.seed_seq, "entropy", 0) >> 64]
    pools = [(it, it.num_threads) for it in ThreadpoolController().select(user_api="blas").lib_controllers]
    # The collector would write to every object, and so copy its page in each fork.
    gc.freeze()
    gc.enable()
    with open("/proc/self/smaps") as regions:
        if any(it.startswith("VmFlags:") and "sh" in it.split() for it in regions):
            raise PermissionError("Jobs could write to memory that they share")

    def renew() -> None:
        sys.path_importer_cache.clear()
        for generator in unseeded:
            generator.__setstate__(type(generator)().__getstate__())
        if "multiprocessing" in sys.modules:
            sys.modules["multiprocessing"].current_process().authkey = os.urandom(32)
        # This starts the threads that a fork stops. Left to do so itself, OpenBLAS 0.3.30 can deadlock.
        for pool, threads in pools:
            pool.set_num_threads(threads)

    return renew


def fork_on_request(line: socket.socket) -> list[int]:
    """Returns in each fork, with the request's descriptors. Raises when idle, or when nobody is left to ask."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        asked, descriptors, _, _ = socket.recv_fds(line, 1, 6)
        if not asked:
            raise EOFError
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            line.close()
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def enter(descriptors: list[int], system_calls: bytes) -> None:
    """Returns in a child of the sandbox's first process, confined as that is, once that has agreed."""
    *streams, first, report, consent = descriptors
    workspace = os.getcwd()
    succeed(LIBC.setns(first, EVERY_NAMESPACE))
    os.chdir(workspace)
    # The request's descriptors all lie above the line's and the standard streams'.
    for place, descriptor in enumerate([*streams, report, consent]):
        os.dup2(descriptor, place)
    report, consent = 3, 4
    os.closerange(5, MOST_DESCRIPTORS)
    give_up_rights(system_calls)

    # Only a child is among the sandbox's processes, and only an orphan of that is adopted there.
    if inside := os.fork():
        os.waitpid(inside, 0)
        os._exit(0)
    os.setsid()
    for limit in LIMITS:
        resource.setrlimit(limit, resource.prlimit(1, limit))
    if confinement("self") != confinement("1"):
        raise PermissionError("This is not the job's sandbox")
    if job := os.fork():
        os.write(report, b"%d" % job)
        os._exit(0)
    os.close(report)
    if not os.read(consent, 1):
        raise EOFError
    os.close(consent)


def succeed(result: int) -> None:
    if result:
        raise PermissionError("The kernel refused")


def give_up_rights(system_calls: bytes) -> None:
    def prctl(option: int, first: int, second: int = 0) -> int:
        return int(LIBC.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))

    capability = 0
    while not prctl(PR_CAPBSET_DROP, capability):
        capability += 1
    succeed(LIBC.capset(ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0)), bytes(24)))
    # The supervisor measures only a process that it may look into.
    succeed(prctl(PR_SET_DUMPABLE, 1))
    succeed(prctl(PR_SET_NO_NEW_PRIVS, 1))
    steps = ctypes.create_string_buffer(system_calls)
    program = ctypes.create_string_buffer(struct.pack("HP", len(system_calls) // 8, ctypes.addressof(steps)))
    succeed(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program)))


def confinement(process: str) -> list[object]:
    """What the kernel says of the bounds that a process is in."""

    def read(name: str) -> bytes:
        with suppress(FileNotFoundError), open(f"/proc/{process}/{name}", "rb") as file:
            return file.read()
        return b""

    rights = (b"Umask", b"Uid", b"Gid", b"Groups", b"Cap", b"NoNewPrivs", b"Seccomp", b"Cpus_allowed")
    links = ["root", "cwd", *(f"ns/{name}" for name in os.listdir("/proc/self/ns"))]
    return [
        [line for line in read("status").splitlines() if line.startswith(rights)],
        [read(name) for name in ("mountinfo", "limits", "environ", "cgroup", "oom_score_adj")],
        [(file.st_dev, file.st_ino) for file in (os.stat(f"/proc/{process}/{link}") for link in links)],
    ]
