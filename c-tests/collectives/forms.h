/* Calls a collective in its blocking, non-blocking and persistent forms. -DLARGE picks the _c forms. */
#include "case.h"

#if defined LARGE && MPI_VERSION >= 4
typedef MPI_Count Count;
typedef MPI_Aint Offset;
#define SIZED(name) name##_c
#else
typedef int Count;
typedef int Offset;
#define SIZED(name) name
#endif

#if HAS_MPI_4
#define PERSISTENT(name) SIZED(MPI_##name##_init)
#else
#include <mpi-ext.h>
#define PERSISTENT(name) MPIX_##name##_init
#endif

/* Moves the data four times, on a copy of `parent` that is named after the non-blocking form. */
#define EVERY_FORM(parent, name, nonblocking, ...)                    \
    do {                                                              \
        MPI_Comm comm = named_copy(parent, #nonblocking);             \
        MPI_Request request;                                          \
        SIZED(MPI_##name)(__VA_ARGS__, comm);                         \
        SIZED(MPI_##nonblocking)(__VA_ARGS__, comm, &request);        \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                        \
        PERSISTENT(name)(__VA_ARGS__, comm, MPI_INFO_NULL, &request); \
        for (int start = 0; start < 2; start++) {                     \
            MPI_Start(&request);                                      \
            MPI_Wait(&request, MPI_STATUS_IGNORE);                    \
        }                                                             \
        MPI_Request_free(&request);                                   \
        MPI_Comm_free(&comm);                                         \
    } while (0)

static inline void begin_if_supported(void) {
    begin();
#if defined LARGE && MPI_VERSION < 4
    MPI_Finalize();
    exit(UNSUPPORTED);
#endif
}
