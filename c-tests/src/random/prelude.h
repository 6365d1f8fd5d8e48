/* What a generated program starts with. */
#include "case.h"

MPI_Comm comms[HANDLES];
MPI_Datatype types[HANDLES];
MPI_Request requests[HANDLES], persistent;
MPI_Message message;
MPI_Win window;
int done, which, indices[HANDLES];
void *exposed;

/* Memory that no other operation uses. */
void *room(size_t bytes) { return calloc(1, bytes + 1); }

/* A lasting copy of an array, since a non-blocking collective reads its counts until it ends. */
void *kept(const void *array, size_t bytes) { return memcpy(room(bytes), array, bytes); }
#define INTS(...) kept((int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

int any_active(int count) {
    while (count--)
        if (requests[count] != MPI_REQUEST_NULL) return 1;
    return 0;
}
