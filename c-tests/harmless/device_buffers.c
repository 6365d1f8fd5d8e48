/* Every payload is in memory that faults on any access. Each rank sends 8 bytes twice. */
#include "case.h"
#include "device.h"

int main(void) {
    int *out = device_memory(), *in = out + 64, *exposed;
    MPI_Request request;
    MPI_Win window;
    MPI_File file;
    begin();
    *(int *)host_view(out) = 10 + rank;
    MPI_Irecv(in, 2, MPI_INT, previous, 0, WORLD, &request);
    MPI_Send(out, 2, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(*(int *)host_view(in) == 10 + previous);
    MPI_Isend(out, 2, MPI_INT, next, 0, WORLD, &request);
    MPI_Recv(in, 2, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Bcast(out, 2, MPI_INT, 0, WORLD);
    MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);

    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 2, MPI_INT, next, 0, 2, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write(file, out, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
