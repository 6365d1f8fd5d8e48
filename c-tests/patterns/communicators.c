/* On 3 ranks, each way of making a communicator gives one whose rank 0 sends 4 bytes to its rank 1. */
#include "case.h"

static void use(MPI_Comm comm, const char *name) {
    int place, value = 0;
    if (named(comm, name) == MPI_COMM_NULL) return;
    MPI_Comm_rank(comm, &place);
    if (place == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, comm);
    if (place == 1) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm); /* The next one may get the same handle. */
}

int main(void) {
    MPI_Comm reversed, comm, grid;
    MPI_Group everyone, pair;
    begin();
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 2, (int[]){2, 0}, &pair);

    MPI_Comm_dup(reversed, &comm);
    use(comm, "dup");
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &comm);
    use(comm, "dup_with_info");
    MPI_Comm_split(reversed, rank == 2 ? MPI_UNDEFINED : 5, 0, &comm);
    use(comm, "split");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, (rank + 2) % 3, MPI_INFO_NULL, &comm);
    use(comm, "split_type");
    MPI_Comm_create(WORLD, pair, &comm);
    use(comm, "create");
    if (rank != 1) {
        MPI_Comm_create_group(WORLD, pair, 9, &comm);
        use(comm, "create_group");
    }
    MPI_Cart_create(reversed, 2, (int[]){1, 2}, (int[]){0, 0}, 0, &grid);
    if (grid != MPI_COMM_NULL) {
        MPI_Cart_sub(grid, (int[]){0, 1}, &comm);
        use(comm, "cart_sub");
    }
    use(grid, "cart");
    use(reversed, "reversed");
    MPI_Group_free(&pair);
    MPI_Group_free(&everyone);
    return MPI_Finalize();
}
