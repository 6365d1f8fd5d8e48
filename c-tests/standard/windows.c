/* Rank 0 puts 4, 8 and 16 bytes into rank 1, through the other kinds of window. */
#include "case.h"

static void put(int count, MPI_Aint where, MPI_Win window) {
    static int out[4];
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(out, count, MPI_INT, 1, where, count, MPI_INT, window);
    MPI_Win_fence(0, window);
}

int main(void) {
    static int memory[4];
    int *shared;
    MPI_Aint address;
    MPI_Win window;
    begin();
    MPI_Comm copy = named_copy(WORLD, "copy");
    MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, copy, &window);
#ifndef I_MPI_VERSION /* Intel MPI crashes if a window outlives its communicator. */
    MPI_Comm_free(&copy);
#endif
    put(1, 0, window);
    MPI_Win_free(&window);

    MPI_Win_allocate_shared(sizeof memory, 1, MPI_INFO_NULL, WORLD, &shared, &window);
    put(2, 0, window);
    MPI_Win_free(&window);

    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Win_attach(window, memory, sizeof memory);
    MPI_Get_address(memory, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 1, WORLD);
    put(4, address, window);
    MPI_Win_detach(window, memory);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
