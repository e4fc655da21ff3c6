"""The system-call filter that closes what Landlock leaves open."""

import errno
import os
import socket
import tempfile
from functools import cache

from rewards.errors import RewardError

DENIED = {
    "other processes": "ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp setpriority ioprio_set "
    "sched_setscheduler sched_setparam sched_setattr migrate_pages move_pages",
    "leaving the process group, which is killed as one": "setsid setpgid",
    "the kernel": "unshare setns mount umount2 pivot_root chroot bpf perf_event_open userfaultfd keyctl add_key "
    "request_key syslog io_uring_setup io_uring_enter io_uring_register",
    "objects that outlive the process, or hold memory outside it": "shmget shmat shmctl semget semop semtimedop "
    "semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink memfd_create",
    "files' metadata, which Landlock does not govern": "chmod fchmod fchmodat chown fchown lchown fchownat utime "
    "utimes futimesat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
}
# fchmodat2, setxattrat, removexattrat and file_setattr: newer than many a libseccomp, and numbered alike everywhere.
DENIED_NUMBERS = (452, 463, 466, 469)
SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal")
CLONE_NEWUSER = 0x10000000
F_SETOWN, F_SETOWN_EX = 8, 15
INT = 0xFFFFFFFF


@cache
def build_filter(landlock_abi: int, network: bool) -> bytes:
    """A BPF program. Older versions of Landlock govern less, so the filter denies more."""
    try:
        import pyseccomp as seccomp  # type: ignore[import-untyped,unused-ignore]
    except (ImportError, RuntimeError, OSError) as error:
        raise RewardError(f"libseccomp cannot be loaded: {error}") from None
    rules = seccomp.SyscallFilter(seccomp.ALLOW)

    def deny(call: str | int, *conditions: tuple[int, ...], code: int = errno.EPERM) -> None:
        rules.add_rule(seccomp.ERRNO(code), call, *(seccomp.Arg(*condition) for condition in conditions))

    for call in " ".join(DENIED.values()).split():
        deny(call)
    for number in DENIED_NUMBERS:
        deny(number)
    deny("utimensat", (1, seccomp.NE, 0))
    deny("prlimit64", (0, seccomp.NE, 0))
    deny("sched_setaffinity", (0, seccomp.NE, 0))
    deny("clone", (0, seccomp.MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER))
    # A filter cannot read these calls' flags. On ENOSYS the C library uses the older calls.
    deny("clone3", code=errno.ENOSYS)
    deny("openat2", code=errno.ENOSYS)
    if network:
        deny("socket", (0, seccomp.MASKED_EQ, INT, socket.AF_UNIX))
    else:
        deny("socket")
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        deny("socketpair", (1, seccomp.MASKED_EQ, 0xF, kind))  # Such a pair can still send to any named socket.
    if landlock_abi < 3:
        deny("truncate")
        for call, flags in (("open", 1), ("openat", 2)):
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                deny(call, (flags, seccomp.MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC))
    if landlock_abi < 6:
        for call in SIGNALS:
            deny(call)
        for request in (F_SETOWN, F_SETOWN_EX):
            deny("fcntl", (1, seccomp.MASKED_EQ, INT, request))
        for request in (0x8901, 0x8902):  # FIOSETOWN and SIOCSPGRP do the same for a socket.
            deny("ioctl", (1, seccomp.MASKED_EQ, INT, request))
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
