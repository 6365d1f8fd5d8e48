/* Stands between the tracer and MPI, and makes that MPI aware of the memory in device.h. */
#include "device.h"

#include <mpi.h>
#include <stddef.h>
#include <sys/mman.h>

static char contents[4096], *device;

void *device_memory(void) {
    return device = mmap(NULL, sizeof contents, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void *host_view(const void *address) { return contents + ((const char *)address - device); }

int MPI_Send(const void *out, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    return PMPI_Send(host_view(out), count, type, peer, tag, comm);
}

int MPI_Isend(const void *out, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    return PMPI_Isend(host_view(out), count, type, peer, tag, comm, request);
}

int MPI_Recv(void *in, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Status *status) {
    return PMPI_Recv(host_view(in), count, type, peer, tag, comm, status);
}

int MPI_Irecv(void *in, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    return PMPI_Irecv(host_view(in), count, type, peer, tag, comm, request);
}

int MPI_Bcast(void *both, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    return PMPI_Bcast(host_view(both), count, type, root, comm);
}

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    return PMPI_Allreduce(host_view(out), host_view(in), count, type, operation, comm);
}

int MPI_Alltoall(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count, MPI_Datatype in_type,
                 MPI_Comm comm) {
    return PMPI_Alltoall(host_view(out), out_count, out_type, host_view(in), in_count, in_type, comm);
}

int MPI_Put(const void *out, int count, MPI_Datatype type, int peer, MPI_Aint where, int peer_count,
            MPI_Datatype peer_type, MPI_Win window) {
    return PMPI_Put(host_view(out), count, type, peer, where, peer_count, peer_type, window);
}

int MPI_File_write(MPI_File file, const void *out, int count, MPI_Datatype type, MPI_Status *status) {
    return PMPI_File_write(file, host_view(out), count, type, status);
}
