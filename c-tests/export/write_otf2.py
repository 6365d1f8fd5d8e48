"""Writes a small archive in the manner of another tracer, with OTF2's own writer, and prints the library's path.

usage: write_otf2.py scorep|tau|probes FOLDER
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import _otf2
import otf2
from otf2 import CollectiveOp, GroupType, MetricMode, Paradigm

NO_ID = 2**64 - 1


class Archive:
    """Two ranks on two hosts. A tick is a microsecond."""

    def __init__(self, trace: Any, creator: str) -> None:
        _otf2.Archive_SetCreator(trace.handle, creator)
        self.trace, self.definitions = trace, trace.definitions
        machine = self.definitions.system_tree_node("machine", class_name="machine")
        hosts = [self.definitions.system_tree_node(name, class_name="node", parent=machine) for name in "ab"]
        self.processes = [
            self.definitions.location_group(f"rank {rank}", system_tree_parent=host)
            for rank, host in enumerate(hosts)
        ]
        threads = [self.definitions.location("main", group=process) for process in self.processes]
        self.ranks = [trace.event_writer_from_location(thread) for thread in threads]
        self.definitions.group(
            "", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=threads
        )
        self.world = self.comm("MPI_COMM_WORLD", [0, 1])

    def group(self, ranks: list[int]) -> Any:
        return self.definitions.group(
            "", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=ranks
        )

    def comm(self, name: str, ranks: list[int]) -> Any:
        return self.definitions.comm(name, group=self.group(ranks))

    @contextmanager
    def within(self, thread: Any, name: str, start: int, end: int) -> Iterator[None]:
        paradigm = Paradigm.MPI if name.startswith("MPI_") else Paradigm.COMPILER
        region = self.definitions.region(name, paradigm=paradigm, source_file="app.c")
        thread.enter(start, region)
        yield
        thread.leave(end, region)

    def call(self, thread: Any, name: str, start: int, end: int) -> None:
        with self.within(thread, name, start, end):
            pass


def scorep(archive: Archive) -> None:
    """Rank 1 waits 300 µs for a message on a reversed communicator, and 100 µs in a reduction.

    Its clock is 5,000 ticks ahead.
    """
    backwards = archive.comm("backwards", [1, 0])
    cycles = archive.definitions.metric("PAPI_TOT_CYC", metric_mode=MetricMode.ACCUMULATED_START)
    heat = archive.definitions.metric("temperature", metric_mode=MetricMode.ABSOLUTE_POINT)
    for rank, thread in enumerate(archive.ranks):
        zero = 1_000 + 5_000 * rank
        for moment in (zero, zero + 1_000):
            _otf2.DefWriter_WriteClockOffset(thread._def_handle, moment, -5_000 * rank, 0.0)
        thread.program_begin(zero, "/home/solver", [])
        with archive.within(thread, "main", zero, zero + 1_000):
            archive.call(thread, "MPI_Init", zero, zero + 10)
            archive.call(thread, "MPI_Comm_rank", zero + 11, zero + 12)
            thread.metric(zero + 20, cycles, 100)
            with archive.within(thread, "exchange", zero + 20, zero + 500):
                if rank == 0:
                    with archive.within(thread, "MPI_Send", zero + 400, zero + 410):
                        thread.mpi_send(zero + 400, 0, backwards, 7, 64)
                else:
                    with archive.within(thread, "MPI_Irecv", zero + 30, zero + 31):
                        thread.mpi_irecv_request(zero + 30, 1)
                    with archive.within(thread, "MPI_Wait", zero + 100, zero + 420):
                        thread.mpi_irecv(zero + 420, 1, backwards, 7, 64, 1)
                thread.metric(zero + 500, cycles, 800)
            thread.metric(zero + 500, heat, 60)
            with archive.within(thread, "MPI_Allreduce", zero + 700 - 100 * rank, zero + 710):
                thread.mpi_collective_begin(zero + 700 - 100 * rank)
                thread.mpi_collective_end(
                    zero + 710, CollectiveOp.ALLREDUCE, archive.world, 2**32 - 1, 16, 16
                )
            archive.call(thread, "MPI_Finalize", zero + 900, zero + 990)
    worker = archive.trace.event_writer("worker", group=archive.processes[0])
    archive.call(worker, "!$omp parallel", 1_100, 1_300)


def tau(archive: Archive) -> None:
    """Both ranks send before they receive, which is safe with `MPI_Isend`. Rank 1 waits 200 µs."""
    for rank, thread in enumerate(archive.ranks):
        thread.enter(1, archive.definitions.region(".TAU application"))
        archive.call(thread, "MPI_Init() ", 2, 10)
        start = 300 - 280 * rank
        with archive.within(thread, "MPI_Isend() ", start, start + 10):
            thread.mpi_send(start, 1 - rank, archive.world, 0, 1 << 20)
        archive.call(thread, "MPI_Irecv() ", start + 10, start + 20)
        with archive.within(thread, "MPI_Waitall() ", start + 80, 400):
            thread.mpi_recv(400, 1 - rank, archive.world, 0, 1 << 20)
        archive.call(thread, "MPI_Barrier() ", 410, 420)
        thread.enter(500, archive.definitions.region("MPI_Finalize() "))


def probes(archive: Archive) -> None:
    """Over an inter-communicator, rank 1 waits 100 µs in each of three probes. OTF2 3.1 has records for those."""
    sender, receiver = archive.ranks
    inter, other_side = archive.comm("inter", [0]), archive.group([1])
    write_comm = _otf2.GlobalDefWriter_WriteComm

    # The module's own class for inter-communicators cannot be made.
    def write_either(handle: Any, ref: int, name: int, group: int, parent: int, flags: int) -> None:
        if ref == inter._ref:
            _otf2.GlobalDefWriter_WriteInterComm(handle, ref, name, group, other_side._ref, parent, flags)
        else:
            write_comm(handle, ref, name, group, parent, flags)

    _otf2.GlobalDefWriter_WriteComm = write_either
    for tag, start in enumerate([200, 400, 600]):
        with archive.within(sender, "MPI_Send", start, start + 1):
            sender.mpi_send(start, 0, inter, tag, 8)
        with archive.within(receiver, "MPI_Mprobe" if tag else "MPI_Probe", start - 100, start + 10):
            receiver.mpi_probe(start + 10, 0, inter, tag, tag or NO_ID)
        with archive.within(receiver, ["MPI_Recv", "MPI_Mrecv", "MPI_Imrecv"][tag], start + 20, start + 30):
            if tag == 0:
                receiver.mpi_recv(start + 30, 0, inter, tag, 8)
            elif tag == 1:
                receiver.mpi_mrecv(start + 30, tag, 8)
            else:
                receiver.mpi_imrecv_request(start + 30, tag, 1)
    with archive.within(receiver, "MPI_Wait", 700, 710):
        receiver.mpi_imrecv(710, 1, 8)


if __name__ == "__main__":
    manner, folder = sys.argv[1:]
    with otf2.writer.open(folder, timer_resolution=1_000_000) as opened:
        {"scorep": scorep, "tau": tau, "probes": probes}[manner](Archive(opened, manner))
    print(_otf2.Config.lib_path())
