/* A correct program whose two ranks pause at different times, with operations and handles across the
 * pauses' edges. Both record the last message, of 40 bytes, for which rank 1 waits 200 ms. */
#include "case.h"

static int data[64];

static void sender(void) {
    MPI_Request request;
    MPI_Comm copy;
    MPI_Datatype pair;
    MPI_Pcontrol(1);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Isend(data, 1, MPI_INT, 1, 0, WORLD, &request);
    MPI_Pcontrol(0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&pair);
    for (int count = 2; count <= 4; count++) MPI_Send(data, count, MPI_INT, 1, 0, WORLD);
    copy = named_copy(WORLD, "copy");
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, copy);
    MPI_Pcontrol(1);
    MPI_Pcontrol(2);
    for (int count = 5; count <= 6; count++) MPI_Send(data, count, MPI_INT, 1, 0, WORLD);
    MPI_Barrier(copy);
    usleep(200000);
    MPI_Send(data, 10, MPI_INT, 1, 0, WORLD);
    MPI_Comm_free(&copy);
}

static void receiver(void) {
    MPI_Request requests[3];
    MPI_Message message;
    MPI_Comm copy;
    MPI_Pcontrol(0);
    MPI_Irecv(data + 48, 8, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[2]);
    MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 8, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Pcontrol(1);
    for (int round = 0; round < 3; round++) MPI_Recv(data, 8, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    copy = named_copy(WORLD, "copy");
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, copy);
    MPI_Pcontrol(0);
    MPI_Irecv(data + 16, 8, MPI_INT, 0, 0, WORLD, &requests[0]);
    MPI_Irecv(data + 32, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[1]);
    MPI_Pcontrol(1);
    MPI_Cancel(&requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(copy);
    MPI_Recv(data, 10, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); /* @late */
    MPI_Comm_free(&copy);
}

int main(void) {
    begin();
    MPI_Barrier(WORLD);
    if (rank == 0) sender();
    else receiver();
    return MPI_Finalize();
}
