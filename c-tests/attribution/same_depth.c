/* Reaches one wrapper by random paths, and prints each. A frame of varying size pads them all to one depth,
   and leaves the return addresses of earlier paths lying in it. */
#include <alloca.h>
#include <stdint.h>

#include "case.h"
#include "work.h"

static uintptr_t bottom;
static void (*const callers[3])(int);

OUT_OF_LINE void halo(void) {
    MPI_Request request;
    int out = 0, in;
    puts(" halo");
    /* Calls of several kinds, of which one fails. */
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Send(&out, 1, MPI_INT, 0, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(MPI_Isend(&out, 1, MPI_INT, 99, 0, WORLD, &request) != MPI_SUCCESS);
    MPI_Barrier(WORLD);
    sink += 1;
}

OUT_OF_LINE void pad(void) {
    fputs(" pad", stdout);
    volatile char *padding = alloca((uintptr_t)__builtin_frame_address(0) - bottom);
    padding[0] = 1;
    halo();
    sink += padding[0];
}

#define CALLER(name, bytes) \
    OUT_OF_LINE void name(int depth) { \
        volatile char *own = alloca(bytes); \
        own[0] = 1; \
        fputs(" " #name, stdout); \
        if (depth) callers[rand() % 3](depth - 1); \
        else pad(); \
        sink += own[0]; \
    }

CALLER(left, 16)
CALLER(right, 16)
CALLER(varying, 16 + rand() % 4 * 16)

static void (*const callers[3])(int) = {left, right, varying};

int main(void) {
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    bottom = (uintptr_t)__builtin_frame_address(0) - 4096;
    for (int round = 0; round < 2000; round++) {
        fputs("main", stdout);
        callers[rand() % 3](rand() % 4);
    }
    return MPI_Finalize();
}
