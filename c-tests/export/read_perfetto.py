"""Sums up a Perfetto trace, decoded by Perfetto's own protobuf definitions."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent


def summary(path: str) -> dict[str, Any]:
    data = Path(path).read_bytes()
    trace = Trace.FromString(data)
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == len(data), "some field is not Perfetto's"

    calls, time_ns, regions, unfinished = (Counter[str]() for _ in range(4))
    names, keys, values, tracks, counters = {}, {}, {}, {}, {}
    begun, ended, comms = {}, {}, set()
    stacks, latest = defaultdict(list), defaultdict[int, int](int)
    for packet in trace.packet:
        interned, event = packet.interned_data, packet.track_event
        names.update({entry.iid: entry.name for entry in interned.event_names})
        keys.update({entry.iid: entry.name for entry in interned.debug_annotation_names})
        values.update({entry.iid: entry.str.decode() for entry in interned.debug_annotation_string_values})
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.uuid not in tracks
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if not packet.HasField("track_event"):
            continue
        track = tracks[event.track_uuid]
        rank = tracks[track.parent_uuid].process.pid - 1
        assert packet.timestamp >= latest[track.uuid], "time goes back on a track"
        latest[track.uuid] = packet.timestamp
        begun.update(dict.fromkeys(event.flow_ids, (rank, packet.timestamp)))
        ended.update(dict.fromkeys(event.terminating_flow_ids, (rank, packet.timestamp)))
        if event.type == TrackEvent.TYPE_COUNTER:
            counters[f"{rank}: {track.name}"] = event.counter_value
        elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stacks[track.uuid].append(packet)
        else:
            begin = stacks[track.uuid].pop()
            name = names[begin.track_event.name_iid]
            arguments = {keys[each.name_iid]: each for each in begin.track_event.debug_annotations}
            if "comm" in arguments:
                comms.add(values[arguments["comm"].string_value_iid])
            if not name.startswith("MPI_"):
                regions[name] += arguments["calls"].int_value if "calls" in arguments else 1
            elif "unfinished" in arguments:
                unfinished[name] += 1
            else:
                calls[name] += arguments["calls"].int_value if "calls" in arguments else 1
                time_ns[name] += packet.timestamp - begin.timestamp
    assert not any(stacks.values()), "a slice never ends"
    assert all(begun[flow][1] <= time for flow, (_, time) in ended.items()), "a flow ends before it begins"
    return {
        "calls": calls,
        "time_ns": time_ns,
        "unfinished": unfinished,
        "regions": regions,
        "comms": sorted(comms),
        "processes": sorted(
            each.process.process_name for each in tracks.values() if each.HasField("process")
        ),
        "threads": sum(each.HasField("thread") for each in tracks.values()),
        "flows": [[begun[flow][0], rank, 0] for flow, (rank, _) in ended.items()],
        "counters": counters,
    }
