/* Prints the constants of this MPI's header, and then the address of each symbol among the arguments. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define SHOW(value) printf(#value " %jd\n", (intmax_t)(intptr_t)(value))
#define SHOW_2(a, b) SHOW_NAMED("MPI_" #a, MPI_##a), SHOW_NAMED("MPI_" #b, MPI_##b)
#define SHOW_NAMED(name, value) printf("%s %jd\n", name, (intmax_t)(intptr_t)(value))

int main(int argc, char **argv) {
    SHOW(sizeof(MPI_Comm)), SHOW(sizeof(MPI_Request)), SHOW(sizeof(MPI_Datatype)), SHOW(sizeof(MPI_Message));
    SHOW(sizeof(MPI_Win)), SHOW(sizeof(MPI_File)), SHOW(sizeof(MPI_Count)), SHOW(sizeof(MPI_Status));
    SHOW(offsetof(MPI_Status, MPI_SOURCE)), SHOW(offsetof(MPI_Status, MPI_TAG)), SHOW(offsetof(MPI_Status, MPI_ERROR));
    SHOW_2(STATUS_IGNORE, STATUSES_IGNORE), SHOW_2(IN_PLACE, ANY_SOURCE), SHOW_2(ANY_TAG, UNDEFINED);
    SHOW_2(PROC_NULL, ROOT), SHOW_2(COMM_WORLD, COMM_SELF), SHOW_2(COMM_NULL, GROUP_EMPTY);
    SHOW_2(THREAD_MULTIPLE, LOCK_EXCLUSIVE), SHOW_2(CART, GRAPH), SHOW_2(DIST_GRAPH, SUCCESS);
    SHOW_2(MAX_LIBRARY_VERSION_STRING, MAX_OBJECT_NAME);

    SHOW_2(ERR_BUFFER, ERR_COUNT), SHOW_2(ERR_TYPE, ERR_TAG), SHOW_2(ERR_COMM, ERR_RANK), SHOW_2(ERR_REQUEST, ERR_ROOT);
    SHOW_2(ERR_GROUP, ERR_OP), SHOW_2(ERR_TOPOLOGY, ERR_DIMS), SHOW_2(ERR_ARG, ERR_TRUNCATE);
    SHOW_2(ERR_IN_STATUS, ERR_PENDING), SHOW_2(ERR_UNSUPPORTED_OPERATION, ERR_OTHER);

    SHOW_2(MAX, MIN), SHOW_2(SUM, PROD), SHOW_2(LAND, BAND), SHOW_2(LOR, BOR), SHOW_2(LXOR, BXOR);
    SHOW_2(MINLOC, MAXLOC), SHOW_2(REPLACE, NO_OP);

    SHOW_2(CHAR, BYTE), SHOW_2(PACKED, INT), SHOW_2(UNSIGNED, LONG), SHOW_2(UNSIGNED_LONG, LONG_LONG);
    SHOW_2(FLOAT, DOUBLE), SHOW_2(INTEGER, REAL), SHOW_2(DOUBLE_PRECISION, SHORT);

    for (int i = 1; i < argc; i++) SHOW_NAMED(argv[i], dlsym(RTLD_DEFAULT, argv[i]));
    return 0;
}
