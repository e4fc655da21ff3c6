"""Restricts its own process for good, then becomes the command. It needs only the standard library.

python -I -S confine.py MEMORY_MB FILE_MB [LANDLOCK_ABI SECCOMP_HEX rPATH... wPATH...] -- COMMAND...
"""

import os
import resource
import stat
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38
SECCOMP_MODE_FILTER = 2
CAPABILITY_VERSION = 0x20080522
RULE_PATH_BENEATH = 1
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE, IOCTL_DEV = 1, 2, 4, 8, 1 << 14, 1 << 15
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV
SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3
# How many kinds of file access each version of Landlock knows.
RIGHTS_BY_ABI = {1: 13, 2: 14, 3: 15, 4: 15}
LATEST_RIGHTS = 16


def call(function: str, *arguments: int | bytes | None) -> int:
    import ctypes

    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_abi() -> int:
    try:
        return call("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def restrict_files(abi: int, rules: list[str]) -> None:
    everything = (1 << RIGHTS_BY_ABI.get(abi, LATEST_RIGHTS)) - 1
    handled = struct.pack("QQQ", everything, 0, SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if abi >= 6 else 0)
    ruleset = call("syscall", CREATE_RULESET, handled, len(handled), 0)
    for rule in rules:
        target = os.open(rule[1:], os.O_PATH)
        rights = everything if rule[0] == "w" else EXECUTE | READ_FILE | READ_DIR
        if not stat.S_ISDIR(os.fstat(target).st_mode):
            rights &= FILE_RIGHTS
        call("syscall", ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
    call("syscall", RESTRICT_SELF, ruleset, 0)


def restrict_calls(program: bytes) -> None:
    import ctypes

    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    call("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, header, 0, 0)


def limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def main() -> None:
    divider = sys.argv.index("--")
    (memory_mb, file_mb, *landlock), command = sys.argv[1:divider], sys.argv[divider + 1 :]
    if sys.platform == "linux":
        limit(resource.RLIMIT_DATA, int(memory_mb) << 20)
    limit(resource.RLIMIT_FSIZE, int(file_mb) << 20)
    limit(resource.RLIMIT_CORE, 0)
    if landlock:
        call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        restrict_files(int(landlock[0]), landlock[2:])
        call("capset", struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24))
        restrict_calls(bytes.fromhex(landlock[1]))
    # Python ignores SIGPIPE, and a shell's pipelines would inherit that.
    import signal

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        print(f"sandbox: cannot start the command: {error}", file=sys.stderr)
        sys.exit(127)
