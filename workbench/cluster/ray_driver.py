"""The Ray job of a run: it reserves the training nodes, and keeps a worker on every node.

When it ends, however that comes about, Ray frees what it reserved and each worker loses its lifeline.
With a `question` in its order, it examines the nodes instead and prints what it finds.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy, PlacementGroupSchedulingStrategy

from workbench.config.cluster import TOKEN

_LOOK_SECONDS = 2
_TEXT = 2000


def _work(url: str, token: str, trains: bool) -> str | None:
    """Runs on a node. Returns why the worker cannot work there, or None if it has only gone."""
    name = _name(ray.util.get_node_ip_address(), ray.get_runtime_context().get_node_id())
    argv = [sys.executable, "-P", "-m", "workbench", "worker", url, "--name", name, "--score", "--lifeline"]
    argv += ["--train", "--address", ray.util.get_node_ip_address()] if trains else []
    environment = os.environ | {TOKEN: token}
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as worker:
        assert worker.stderr
        last = ""
        for line in worker.stderr:
            print(last := line.decode(errors="replace").rstrip(), file=sys.stderr)
        return f"On node {name}: {last[:_TEXT]}" if worker.wait() > 0 else None


def _name(address: str, node: str) -> str:
    return f"{address}-{node[:4]}"


class _Examiner:
    """Lives on a node for as long as the others need to reach it."""

    def open(self) -> tuple[str, int]:
        self._door = socket.create_server((ray.util.get_node_ip_address(), 0), backlog=1024)
        return self._door.getsockname()[:2]  # type: ignore[no-any-return]

    def examine(self, question: Any, doors: list[tuple[str, int]]) -> Any:
        try:
            import msgspec

            from workbench.base.network import reaches
            from workbench.cluster import nodes
        except ImportError:
            return None
        facts = nodes.examine(msgspec.convert(question, nodes.NodeQuestion))
        if closed := next((door for door in doors if not reaches(*door)), None):
            facts.problems["ports"] = f"it cannot reach {closed[0]} on port {closed[1]}"
        return msgspec.to_builtins(facts)


def _usable() -> dict[str, Any]:
    """A head that was started with --num-cpus=0 is left in peace."""
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")}


def _gpus(node: Any) -> int:
    return int(node["Resources"].get("GPU", 0))


def _from_live_nodes(calls: dict[str, Any]) -> dict[str, Any]:
    """By node. Ray lists a dead node as alive until its health checks have failed, which takes many seconds."""
    results = {}
    for node, call in calls.items():
        try:
            results[node] = ray.get(call)
        except ray.exceptions.RayError:
            if node in _usable():
                raise
    return results


def _survey(question: Any, door: tuple[str, int]) -> None:
    nodes = _usable()
    # An actor that reserves no GPU would otherwise be shown none.
    seeing = {"env_vars": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}
    kind = ray.remote(num_cpus=0, runtime_env=seeing)(_Examiner)
    actors = {
        id: kind.options(scheduling_strategy=NodeAffinitySchedulingStrategy(id, soft=False)).remote() for id in nodes
    }
    doors = _from_live_nodes({id: actor.open.remote() for id, actor in actors.items()})
    found = _from_live_nodes({id: actors[id].examine.remote(question, [door, *doors.values()]) for id in doors})
    answer = [
        {"name": _name(nodes[id]["NodeManagerAddress"], id), "gpus": _gpus(nodes[id]), "facts": facts}
        for id, facts in found.items()
    ]
    print(json.dumps(answer))


def _reserve(count: int, gpus: int | None) -> Any:
    if gpus is None:
        counts = sorted(filter(None, map(_gpus, _usable().values())), reverse=True)
        gpus = min(counts[:count], default=0)
    print(f"Reserving {count} nodes with {gpus} GPUs each.", flush=True)
    bundle = {"CPU": 1} | ({"GPU": gpus} if gpus else {})
    group = ray.util.placement_group([bundle] * count, strategy="STRICT_SPREAD")
    ray.get(group.ready())
    return group, gpus


def _serve(url: str, token: str, count: int, gpus: int | None) -> None:
    work = ray.remote(num_cpus=1, max_retries=0)(_work)
    working: dict[Any, str] = {}
    training: set[str] = set()
    unfit: set[str] = set()
    if count:
        group, gpus = _reserve(count, gpus)
        for bundle, node in ray.util.placement_group_table(group)["bundles_to_node_id"].items():
            place = PlacementGroupSchedulingStrategy(group, bundle)
            working[work.options(num_gpus=gpus, scheduling_strategy=place).remote(url, token, True)] = node
            training.add(node)
    while True:
        for node in _usable().keys() - working.values() - training - unfit:
            place = NodeAffinitySchedulingStrategy(node, soft=False)
            working[work.options(scheduling_strategy=place).remote(url, token, False)] = node
        ended = ray.wait(list(working), timeout=_LOOK_SECONDS)[0] if working else []
        for task in ended:
            node = working.pop(task)
            try:
                cause = ray.get(task)
            except ray.exceptions.RayError as error:
                cause = None
                print(f"Node {node[:4]}: {str(error).strip().splitlines()[0]}", flush=True)
            if cause and (node in training or not working):
                sys.exit(cause)
            unfit |= {node} if cause else set()
        time.sleep(_LOOK_SECONDS if ended or not working else 0)


def main() -> None:
    order = json.loads(sys.argv[1])
    token = os.environ.pop(TOKEN, "")
    try:
        ray.init(order["address"], logging_level="error", log_to_driver="question" not in order)
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())[:_TEXT]
        sys.exit(f"{cause.rstrip('.')}. This machine has to be one of its nodes, with the same Ray and Python.")
    if "question" in order:
        _survey(order["question"], order["door"])
    else:
        # Ray's own handler would print a stack trace for what is the ordinary end.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        _serve(order["url"], token, order["nodes"], order["gpus"])


if __name__ == "__main__":
    main()
