"""Sums up an OTF2 archive, and asserts the rules that its readers rely on."""

import subprocess
import sys
from collections import Counter, defaultdict
from typing import Any

import otf2
from otf2 import events

STARTS = (events.MpiIsend, events.MpiIrecvRequest, events.NonBlockingCollectiveRequest)
ENDS = (
    events.MpiIsendComplete,
    events.MpiIrecv,
    events.MpiRequestCancelled,
    events.NonBlockingCollectiveComplete,
)


def world_rank(location: Any) -> int:
    return int(location.group.name.removeprefix("MPI Rank "))


def peer(comm: Any, index: int) -> int:
    return world_rank(comm.group.members[index])


def region_of(event: Any) -> Any:
    return getattr(event, "calling_context", event).region


def attributes_of(event: Any) -> dict[str, Any]:
    return {key.name: value for key, value in (event.attributes or {}).items()}


def summary(path: str) -> dict[str, Any]:
    subprocess.run(["otf2-print", "--silent", "-Werror", path], check=True, stdout=sys.stderr)
    calls, time_ns, regions, records, unfinished = (Counter[str]() for _ in range(5))
    sampled, file_bytes = Counter[str](), Counter[str]()
    sent, received, accessed = [], [], []
    metrics = defaultdict(list)
    stacks, requests = defaultdict(list), set()
    with otf2.reader.open(path) as trace:
        for location, event in trace.events:
            rank = world_rank(location)
            records[type(event).__name__] += 1
            if isinstance(event, (events.Enter, events.CallingContextEnter)):
                stacks[location].append(event)
            elif isinstance(event, events.CallingContextSample):
                sampled[region_of(event).name] += attributes_of(event)["time_ns"]
            elif isinstance(event, events.Metric):
                metrics[f"{rank}: {event.member.name}"].append(event.value)
            elif isinstance(event, (events.Leave, events.CallingContextLeave)):
                enter = stacks[location].pop()
                assert region_of(enter) == region_of(event)
                name, attributes = region_of(event).name, attributes_of(enter)
                if region_of(event).paradigm != otf2.Paradigm.MPI:
                    regions[name] += attributes.get("calls", 1)
                elif "unfinished" in attributes:
                    unfinished[name] += 1
                else:
                    calls[name] += attributes.get("calls", 1)
                    time_ns[name] += event.time - enter.time
            else:
                assert stacks[location], f"{event} is outside any call"

            if isinstance(event, (events.MpiSend, events.MpiIsend)):
                sent.append([rank, peer(event.communicator, event.receiver), event.msg_length])
            elif isinstance(event, (events.MpiRecv, events.MpiIrecv)):
                received.append([peer(event.communicator, event.sender), rank, event.msg_length])
            elif isinstance(event, (events.RmaPut, events.RmaGet)):
                target = peer(event.win.comm, event.remote)
                ends = [rank, target] if isinstance(event, events.RmaPut) else [target, rank]
                accessed.append([*ends, event.bytes])
            elif isinstance(event, events.IoOperationComplete):
                file_bytes[event.handle.file.name] += event.bytes_result

            if isinstance(event, STARTS):
                assert (rank, event.request_id) not in requests
                requests.add((rank, event.request_id))
            elif isinstance(event, ENDS):
                requests.remove((rank, event.request_id))
        hosts = {node.name for node in trace.definitions.system_tree_nodes if node.parent}
        comms = {comm.name for comm in trace.definitions.comms}
    assert not any(stacks.values()), "a region is never left"
    assert records["MpiCollectiveBegin"] == records["MpiCollectiveEnd"]
    assert records["RmaCollectiveBegin"] == records["RmaCollectiveEnd"]
    assert records["IoOperationBegin"] == records["IoOperationComplete"]
    assert not (records["Enter"] and records["CallingContextSample"]), "OTF2 forbids both in one archive"
    return {
        "sampled_ns": sampled,
        "file_bytes": file_bytes,
        "highest": {name: max(values) for name, values in metrics.items()},
        "calls": calls,
        "time_ns": time_ns,
        "unfinished": unfinished,
        "regions": regions,
        "hosts": sorted(hosts),
        "comms": sorted(comms),
        "sent": sent,
        "received": received,
        "accessed": accessed,
        "records": records,
        "open_requests": len(requests),
    }
