"""The GPUs that this process may use, and what its processor can do."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

GIB = 1 << 30


@dataclass(frozen=True)
class Card:
    device: str
    """How CUDA_VISIBLE_DEVICES names it."""
    name: str = ""
    total: int | None = None
    free: int | None = None
    """Both in bytes. None for a card that is only supposed, in a dry run."""
    node: int = 0


def processor_has_bfloat16() -> bool:
    """Without these instructions, bfloat16 is emulated and slower than float32."""
    facts = Path("/proc/cpuinfo")
    return facts.is_file() and bool({"avx512_bf16", "amx_bf16"} & set(facts.read_text().split()))


def visible_names() -> list[str] | None:
    """The entries of CUDA_VISIBLE_DEVICES up to the first invalid one, as CUDA reads it. None when it is not set."""
    if (setting := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return None
    names = []
    for name in map(str.strip, setting.split(",")):
        if not (name.isdecimal() or name.startswith(("GPU-", "MIG-"))):
            break
        names.append(name)
    return names


def handle_of(device: str) -> Any:
    """NVML's handle, once NVML is initialised. CUDA takes any unique beginning of a UUID, and NVML only the whole."""
    if device.isdecimal():
        return pynvml.nvmlDeviceGetHandleByIndex(int(device))
    uuids = map(pynvml.nvmlDeviceGetUUID, map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())))
    return pynvml.nvmlDeviceGetHandleByUUID(next((uuid for uuid in uuids if uuid.startswith(device)), device))


def _card(device: str) -> Card:
    handle = handle_of(device)
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError:  # Cards that share the host's memory do not report any.
        return Card(device, pynvml.nvmlDeviceGetName(handle))
    return Card(device, pynvml.nvmlDeviceGetName(handle), memory.total, memory.free)


def detect_cards() -> list[Card]:
    """Numbered in the order of the PCI bus, as nvidia-smi numbers them. Empty where there is no driver."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    cards = []
    try:
        count = pynvml.nvmlDeviceGetCount()
        names = visible_names()
        for device in map(str, range(count)) if names is None else names:
            cards.append(_card(device))
    except pynvml.NVMLError:
        pass  # CUDA too sees only the devices before the first name that matches none.
    finally:
        pynvml.nvmlShutdown()
    return cards
