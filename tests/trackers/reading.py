"""Reads the clients' files with their own record types. Each gives (name, step, value) and the episodes' text."""

import json
import struct

_BLOCK, _HEADER = 32_768, 7


def _records(file):
    """Both services keep their records in LevelDB's log format, after a header of their own."""
    data, place, record = file.read_bytes(), _HEADER, b""
    while place + _HEADER <= len(data):
        if _BLOCK - place % _BLOCK < _HEADER:
            place += _BLOCK - place % _BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, place)
        record += data[place + _HEADER : (place := place + _HEADER + length)]
        if kind in (1, 4):
            yield record
            record = b""


def wandb_records(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    return [
        Record.FromString(each) for file in sorted(folder.glob("wandb/offline-*/*.wandb")) for each in _records(file)
    ]


def wandb(folder):
    records, points = wandb_records(folder), []
    axes = {each.metric.name: each.metric.step_metric for each in records if each.metric.step_metric}
    for record in records:
        row = {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item}
        points += [(name, row[axes[name]], value) for name, value in row.items() if name in axes]
    tables = [json.loads(file.read_text()) for file in folder.glob("wandb/offline-*/files/**/*.table.json")]
    return points, [row[-1] for table in tables for row in table["data"]]


def swanlab_records(folder):
    from swanlab.proto.swanlab.record.v1.record_pb2 import Record

    return [Record.FromString(each) for file in sorted(folder.glob("run-*/*.swanlab")) for each in _records(file)]


def swanlab(folder):
    scalars = [record.scalar for record in swanlab_records(folder) if record.HasField("scalar")]
    points = [(each.key, each.step, each.value.number) for each in scalars if not each.key.startswith("__")]
    return points, [file.read_text() for file in folder.glob("run-*/media/**/*.txt")]


def tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder), {"scalars": 0, "tensors": 0}, purge_orphaned_data=False).Reload()
    points = [(tag, each.step, each.value) for tag in events.Tags()["scalars"] for each in events.Scalars(tag)]
    texts = [each for tag in events.Tags()["tensors"] if tag != "config" for each in events.Tensors(tag)]
    return points, [each.tensor_proto.string_val[0].decode() for each in texts]
