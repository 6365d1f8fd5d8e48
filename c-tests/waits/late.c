/* In each case rank 0 comes 200 ms late, and rank 1 waits for it at the line marked with the case's name. */
#include "case.h"

#define CASE(name) if (!strcmp(argv[1], name))
#define IGNORE MPI_STATUS_IGNORE

static int out[1 << 16], in[1 << 16];

static void dawdle(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) usleep(200000);
}

static void send(int tag) { MPI_Send(out, 1, MPI_INT, 1, tag, WORLD); }

static void receiver(char **argv) {
    MPI_Request request;
    MPI_Message message;
    int done = 0;
    CASE("recv") MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* @recv */
    CASE("wildcard") {
        MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
        MPI_Wait(&request, IGNORE); /* @wildcard */
    }
    CASE("persistent") {
        MPI_Recv_init(in, 1, MPI_INT, 0, 0, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, IGNORE); /* @persistent */
        MPI_Request_free(&request);
    }
    CASE("test") {
        MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &request);
        while (!done) MPI_Test(&request, &done, IGNORE); /* @test */
    }
    CASE("iprobe") {
        while (!done) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &done, IGNORE); /* @iprobe */
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    CASE("mprobe") {
        MPI_Mprobe(0, 0, WORLD, &message, IGNORE); /* @mprobe */
        MPI_Mrecv(in, 1, MPI_INT, &message, IGNORE);
    }
}

static void messages(char **argv) {
    CASE("order") {
        if (rank == 0) send(1);
        dawdle();
        if (rank == 0) send(2);
        for (int tag = 2; rank == 1 && tag > 0; tag--) MPI_Recv(in, 1, MPI_INT, 0, tag, WORLD, IGNORE); /* @order */
        return;
    }
    dawdle();
    CASE("large") {
        if (rank == 0) MPI_Recv(in, 1 << 16, MPI_INT, 1, 0, WORLD, IGNORE);
        else MPI_Send(out, 1 << 16, MPI_INT, 0, 0, WORLD); /* @large */
    }
    else if (rank == 0) send(0);
    else receiver(argv);
}

static void collectives(char **argv) {
    MPI_Request request;
    MPI_Comm ring, copy;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    dawdle();
    CASE("barrier") MPI_Barrier(WORLD);                                              /* @barrier */
    CASE("alltoall") MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);           /* @alltoall */
    CASE("scatter") MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, 0, WORLD);          /* @scatter */
    CASE("gather") MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, 1, WORLD);            /* @gather */
    CASE("exscan") MPI_Exscan(out, in, 1, MPI_INT, MPI_SUM, WORLD);                  /* @exscan */
    CASE("neighbour") MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, ring); /* @neighbour */
    CASE("split") MPI_Comm_split(WORLD, 0, 0, &copy);                                /* @split */
    CASE("iallreduce") {
        MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, IGNORE); /* @iallreduce */
    }
}

static void windows(char **argv) {
    MPI_Win window;
    MPI_Group all, other;
    int *memory;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &next, &other);
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    CASE("fence") {
        MPI_Win_fence(0, window);
        MPI_Put(out, 1, MPI_INT, next, 0, 1, MPI_INT, window);
        dawdle();
        MPI_Win_fence(0, window); /* @fence */
    }
    CASE("exposed") {
        if (rank == 1) MPI_Win_post(other, 0, window);
        dawdle();
        if (rank == 0) MPI_Win_start(other, 0, window), MPI_Win_complete(window);
        else MPI_Win_wait(window); /* @exposed */
    }
    CASE("access") {
        dawdle();
        if (rank == 0) MPI_Win_post(other, 0, window), MPI_Win_wait(window);
        else MPI_Win_start(other, 0, window), MPI_Put(out, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_complete(window); /* @access */
    }
    CASE("lock") {
        /* On its own memory a rank has the lock when MPI_Win_lock returns. */
        if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        dawdle();
        if (rank == 0) MPI_Win_unlock(0, window);
        else MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), MPI_Put(out, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_unlock(0, window); /* @lock */
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    begin();
    EXPECT(argc == 3 && size == 2);
    if (!strcmp(argv[2], "messages")) messages(argv);
    if (!strcmp(argv[2], "collectives")) collectives(argv);
    if (!strcmp(argv[2], "windows")) windows(argv);
    if (!strcmp(argv[2], "end")) dawdle();
    MPI_Finalize(); /* @finalize */
    return 0;
}
