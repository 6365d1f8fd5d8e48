"""Sums up a Cube file: each metric by the name of the function or region."""

import tarfile
from collections import Counter
from typing import Any

from pycubexr import CubexParser
from pycubexr.utils.exceptions import MissingMetricError


def summary(path: str) -> dict[str, Any]:
    with tarfile.open(path) as archive:
        assert all(member.size % 512 for member in archive), "Cube's reader would lose the next member"
    metrics = {}
    with CubexParser(path) as cube:
        [root] = cube.get_root_cnodes()
        nodes = [(node, cube.get_region(node).name) for node in root.get_all_children()]
        for metric in cube.get_metrics():
            try:
                values = cube.get_metric_values(metric)
            except MissingMetricError:
                continue  # It is zero everywhere.
            scale = 1e9 if metric.units == "sec" else 1
            sums = Counter[str]()
            for node, name in nodes:
                sums[name] += sum(round(float(value) * scale) for value in values.cnode_values(node))
            metrics[metric.name] = +sums
        locations = len(cube.get_locations())

    def in_mpi(metric: str) -> dict[str, int]:
        return {name: value for name, value in metrics.get(metric, {}).items() if name.startswith("MPI_")}

    return {
        "calls": in_mpi("visits"),
        "time_ns": in_mpi("time"),
        "metrics": metrics,
        "names": sorted({name for _, name in nodes}),
        "locations": locations,
    }
