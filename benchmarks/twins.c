/* For each kind of advice a slow program, and its twin that follows the advice.
 * usage: twins KIND [mended]. It prints the longest run time of a rank. */
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define STEPS(count) for (int step = 0; step < (count); step++)

enum { LARGE = 8 << 20 };

static int rank, size, other, mended;
static char out[LARGE], in[LARGE];

static double processor_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Work goes by processor time, so that it takes longer on a core that is shared. */
static void work(double milliseconds) {
    for (double end = processor_ms() + milliseconds; processor_ms() < end;) {}
}

static void sum(int count) { MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD); }
static void send(int bytes, int tag) { MPI_Send(out, bytes, MPI_BYTE, other, tag, WORLD); }
static void receive(int bytes, int tag) { MPI_Recv(in, bytes, MPI_BYTE, other, tag, WORLD, MPI_STATUS_IGNORE); }

/* The launcher puts both ranks on one core, or each on its own. */
static void shared_cores(void) { work(200); }

static void lost_cores(void) {
    pid_t rival = mended ? -1 : fork();
    if (rival == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(10000);
        _exit(0);
    }
    work(200);
    if (rival > 0) kill(rival, SIGKILL);
}

static void needless_barrier(void) {
    STEPS(20) {
        work(step % 2 == rank ? 16 : 4);
        if (!mended) MPI_Barrier(WORLD);
    }
}

static void no_progress(void) {
    STEPS(10) {
        MPI_Request request;
        int done;
        if (rank == 0) {
            MPI_Isend(out, 1 << 20, MPI_BYTE, other, 0, WORLD, &request);
            for (int piece = 0; piece < 400; piece++) {
                work(0.05);
                if (mended) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            }
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            receive(1 << 20, 0);
            work(20);
        }
        sum(1);
    }
}

static void sleepy_polling(void) {
    STEPS(60) {
        if (step % 2 == rank) {
            work(2);
            send(8, 0);
            continue;
        }
        for (int found = mended; !found;) {
            MPI_Iprobe(other, 0, WORLD, &found, MPI_STATUS_IGNORE);
            if (!found) usleep(5000);
        }
        receive(8, 0);
    }
}

static void wrong_order(void) {
    STEPS(20) {
        if (rank == 0) {
            send(8, 1);
            work(10);
            send(8, 2);
        } else {
            receive(8, mended ? 1 : 2);
            work(10);
            receive(8, mended ? 2 : 1);
        }
        sum(1);
    }
}

static void busy_polling(void) {
    int found;
    STEPS(10000) {
        work(0.02);
        for (int poll = 0; poll < (mended ? 1 : 200); poll++) MPI_Iprobe(other, 0, WORLD, &found, MPI_STATUS_IGNORE);
    }
}

/* Without data sieving, which file systems that lack locks cannot do. */
static MPI_File open_file(void) {
    MPI_File file;
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_ds_write", "disable");
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, hints, &file);
    MPI_Info_free(&hints);
    return file;
}

static void small_io(void) {
    enum { PART = 800000 };
    MPI_File file = open_file();
    int piece = mended ? PART : 8;
    for (int at = 0; at < PART; at += piece)
        MPI_File_write_at(file, rank * PART + at, out + at, piece, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* The ranks' records alternate in the file. */
static void uncoordinated_io(void) {
    enum { RECORD = 32, RECORDS = 8192 };
    MPI_File file = open_file();
    MPI_Datatype record, own;
    MPI_Type_contiguous(RECORD, MPI_BYTE, &record);
    MPI_Type_create_resized(record, 0, size * RECORD, &own);
    MPI_Type_commit(&own);
    MPI_File_set_view(file, rank * RECORD, MPI_BYTE, own, "native", MPI_INFO_NULL);
    STEPS(20) (mended ? MPI_File_write_all : MPI_File_write)(file, out, RECORD * RECORDS, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* Each rank writes a plain file of its own, record by record. */
static void file_access(void) {
    enum { RECORD = 8, RECORDS = 200000 };
    char name[32];
    snprintf(name, sizeof name, "part%d", rank);
    FILE *file = fopen(name, "w");
    setvbuf(file, NULL, _IONBF, 0);
    int piece = mended ? RECORD * RECORDS : RECORD;
    for (int at = 0; at < RECORD * RECORDS; at += piece) fwrite(out + at, 1, piece, file);
    fclose(file);
    remove(name);
}

/* One rank of two threads has serial code in each step, and then an uneven region. */
static void idle_threads(void) {
    STEPS(20) {
#pragma omp parallel num_threads(2) if (mended)
        work(mended ? 5 : 10);
#pragma omp parallel num_threads(2)
        work(mended ? 10 : 4 + 12 * omp_get_thread_num());
        sum(1);
    }
}

static void unexpected_messages(void) {
    enum { MESSAGES = 4000 };
    STEPS(10) {
        for (int tag = 0; rank == 0 && tag < MESSAGES; tag++) send(8, tag);
        sum(1);
        for (int tag = 0; rank == 1 && tag < MESSAGES; tag++) receive(8, mended ? tag : MESSAGES - 1 - tag);
        sum(1);
    }
}

static void handwritten_collective(void) {
    enum { BYTES = 1 << 20 };
    STEPS(200) {
        if (mended) MPI_Bcast(out, BYTES, MPI_BYTE, 0, WORLD);
        else if (rank > 0) MPI_Recv(out, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        else for (int to = 1; to < size; to++) MPI_Send(out, BYTES, MPI_BYTE, to, 0, WORLD);
        sum(1);
    }
}

static void tiny_messages(void) {
    enum { VALUES = 100 };
    int messages = mended ? 1 : VALUES;
    STEPS(20000) {
        for (int i = 0; i < messages; i++) (step % 2 == rank ? send : receive)(8 * VALUES / messages, 0);
    }
}

static void latency(void) {
    enum { VALUES = 10 };
    int calls = mended ? 1 : VALUES;
    STEPS(60000) for (int i = 0; i < calls; i++) sum(VALUES / calls);
}

/* The whole array is sent, or only the hundredth of it that has changed. */
static void bandwidth(void) {
    int bytes = mended ? LARGE / 100 : LARGE;
    STEPS(100) {
        work(1);
        MPI_Sendrecv(out, bytes, MPI_BYTE, other, 0, in, bytes, MPI_BYTE, other, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void shifting_imbalance(void) {
    STEPS(20) {
        work(mended ? 10 : step % 2 == rank ? 16 : 4);
        sum(1);
    }
}

static void serial_chain(void) {
    STEPS(20) {
        if (rank == 1) receive(8, 0);
        if (rank == 0 && mended) send(8, 0);
        work(10);
        if (rank == 0 && !mended) send(8, 0);
        sum(1);
    }
}

static void load_imbalance(void) {
    STEPS(20) {
        work(mended ? 10 : 4 + 12 * rank);
        sum(1);
    }
}

#define TWINS(kind) {#kind, kind}
static const struct {
    const char *kind;
    void (*run)(void);
} ALL[] = {
    TWINS(shared_cores),        TWINS(lost_cores),             TWINS(needless_barrier), TWINS(no_progress),
    TWINS(wrong_order),         TWINS(busy_polling),           TWINS(small_io),         TWINS(uncoordinated_io),
    TWINS(unexpected_messages), TWINS(handwritten_collective), TWINS(tiny_messages),    TWINS(latency),
    TWINS(bandwidth),           TWINS(shifting_imbalance),     TWINS(serial_chain),     TWINS(load_imbalance),
    TWINS(sleepy_polling),      TWINS(file_access),            TWINS(idle_threads),
};

int main(int argc, char **argv) {
    size_t chosen = 0, kinds = sizeof ALL / sizeof *ALL;
    while (chosen < kinds && (argc < 2 || strcmp(argv[1], ALL[chosen].kind) != 0)) chosen++;
    if (chosen == kinds) {
        fputs("usage: twins KIND [mended]\n", stderr);
        return 2;
    }
    mended = argc > 2;
    memset(out, 1, LARGE);
    memset(in, 1, LARGE);

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    other = 1 - rank;
    double start = MPI_Wtime(), longest;
    ALL[chosen].run();
    double seconds = MPI_Wtime() - start;
    MPI_Reduce(&seconds, &longest, 1, MPI_DOUBLE, MPI_MAX, 0, WORLD);
    if (rank == 0) printf("{\"ns\": %.0f}\n", longest * 1e9);
    MPI_Finalize();
}
