/* Rank 0 sends two items of each kind of datatype. Holes are not payload, and freed handles are reused. */
#include "case.h"

static void use(MPI_Datatype type, const char *name) {
    static char buffer[4096];
    MPI_Comm comm = named_copy(WORLD, name);
    MPI_Type_commit(&type);
    if (rank == 0) MPI_Send(buffer, 2, type, 1, 0, comm);
    if (rank == 1) MPI_Recv(buffer, 3, type, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
}

int main(void) {
    MPI_Datatype type, inner;
    begin();
    MPI_Type_contiguous(3, MPI_INT, &type);
    use(type, "contiguous");
    MPI_Type_vector(4, 2, 5, MPI_SHORT, &type);
    use(type, "vector");
    MPI_Type_create_hvector(5, 1, 32, MPI_FLOAT, &type);
    use(type, "hvector");
    MPI_Type_indexed(2, (int[]){1, 2}, (int[]){0, 4}, MPI_DOUBLE, &type);
    use(type, "indexed");
    MPI_Type_create_hindexed(2, (int[]){3, 4}, (MPI_Aint[]){0, 40}, MPI_CHAR, &type);
    use(type, "hindexed");
    MPI_Type_create_indexed_block(3, 3, (int[]){0, 5, 10}, MPI_SHORT, &type);
    use(type, "indexed_block");
    MPI_Type_create_hindexed_block(2, 5, (MPI_Aint[]){0, 64}, MPI_CHAR, &type);
    use(type, "hindexed_block");
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &type);
    use(type, "struct");
    MPI_Type_create_subarray(2, (int[]){6, 6}, (int[]){2, 4}, (int[]){1, 1}, MPI_ORDER_C, MPI_INT, &type);
    use(type, "subarray");
    MPI_Type_create_darray(2, 0, 1, (int[]){22}, (int[]){MPI_DISTRIBUTE_BLOCK}, (int[]){MPI_DISTRIBUTE_DFLT_DARG},
                           (int[]){2}, MPI_ORDER_C, MPI_INT, &type);
    use(type, "darray");
    MPI_Type_contiguous(13, MPI_CHAR, &inner);
    MPI_Type_create_resized(inner, 0, 100, &type);
    MPI_Type_free(&inner);
    use(type, "resized");
    MPI_Type_dup(MPI_SHORT_INT, &type);
    use(type, "dup");
    MPI_Type_contiguous(0, MPI_INT, &type);
    use(type, "empty");
    return MPI_Finalize();
}
