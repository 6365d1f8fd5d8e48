/* Values that steer the communication after they have travelled. */
#include "show.h"

static void largest(void *in, void *inout, int *length, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *length; i++)
        if (((short *)in)[i] > ((short *)inout)[i]) ((short *)inout)[i] = ((short *)in)[i];
}

static void collectives(void) {
    long mine = 0, theirs = 0;
    if (rank == 0) {
        mine = 41;
        MPI_Bcast(&mine, 1, MPI_LONG, 0, WORLD);
    } else
        MPI_Bcast(&theirs, 1, MPI_LONG, 0, WORLD);
    show(theirs);

    int *all = calloc(size, sizeof *all);
    all[rank] = 5 + rank;
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD);
    show(all[(rank + 1) % size]);

    MPI_Op op;
    short own = 0, most;
    own = 20 + rank;
    MPI_Op_create(largest, 1, &op);
    MPI_Allreduce(&own, &most, 1, MPI_SHORT, op, WORLD);
    show(most);

    double work = 0, total;
    for (int i = 0; i < 100; i++) work += i; /* gone */
    MPI_Reduce(&work, &total, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
}

static void datatypes(int next, int previous) {
    int first = 0, second = 0, lengths[2] = {1, 1}, position = 0, unpacked;
    MPI_Aint addresses[2];
    MPI_Datatype both, types[2] = {MPI_INT, MPI_INT};
    MPI_Get_address(&first, &addresses[0]);
    MPI_Get_address(&second, &addresses[1]);
    MPI_Type_create_struct(2, lengths, addresses, types, &both);
    MPI_Type_commit(&both);
    second = 70 + rank;
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, next, 1, previous, 1, WORLD, MPI_STATUS_IGNORE);
    show(second);

    struct { int a, b; } out = {0, 0}, in;
    out.b = 33 + rank;
    MPI_Sendrecv(&out.a, 2, MPI_INT, next, 2, &in.a, 2, MPI_INT, previous, 2, WORLD, MPI_STATUS_IGNORE);
    show(in.b);

    char packed[64], arrived[64];
    int number = 0;
    number = 90 + rank;
    MPI_Pack(&number, 1, MPI_INT, packed, sizeof packed, &position, WORLD);
    MPI_Sendrecv(packed, position, MPI_PACKED, next, 3, arrived, 64, MPI_PACKED, previous, 3, WORLD, MPI_STATUS_IGNORE);
    position = 0;
    MPI_Unpack(arrived, sizeof arrived, &position, &unpacked, 1, MPI_INT, WORLD);
    show(unpacked);
}

static void later(int next, int previous) {
    int out = 0, in = 0;
    MPI_Request requests[2];
    MPI_Send_init(&out, 1, MPI_INT, next, 4, WORLD, &requests[0]);
    MPI_Recv_init(&in, 1, MPI_INT, previous, 4, WORLD, &requests[1]);
    out = 15 + rank;
    in = 0;
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    show(in);

    /* The sender's code comes after the receiver's. */
    int value = 0;
    if (rank == 1) {
        MPI_Irecv(&value, 1, MPI_INT, 0, 5, WORLD, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        show(value);
    } else if (rank == 0) {
        for (int i = 0; i < 9; i++) value += i;
        MPI_Send(&value, 1, MPI_INT, 1, 5, WORLD);
    }

    static int exposed[2];
    int put = 0, got = 0;
    MPI_Win window;
    MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    exposed[1] = 55 + rank, put = 66 + rank;
    MPI_Win_fence(0, window);
    MPI_Put(&put, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Get(&got, 1, MPI_INT, next, 1, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    show(exposed[0] * 3 + got);
    MPI_Win_free(&window);
}

static void through_a_file(void) {
    int value = 0;
    if (rank == 1) {
        MPI_Barrier(WORLD);
        FILE *in = fopen("handed-over.txt", "r");
        if (fscanf(in, "%d", &value) == 1) show(value);
        fclose(in);
        remove("handed-over.txt");
    } else {
        if (rank == 0) {
            FILE *out = fopen("handed-over.txt", "w");
            for (int i = 0; i < 12; i++) value += i;
            fprintf(out, "%d\n", value);
            fclose(out);
        }
        MPI_Barrier(WORLD);
    }
}

static void hazards(void) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    collectives();
    datatypes(next, previous);
    later(next, previous);
    through_a_file();
}
