/* A program for strange_mpi.c. */
int MPI_Init(int *, char ***), MPI_Send(const char *, int, long, int, int, long), MPI_Finalize(void);

int main(void) { return MPI_Init(0, 0) || MPI_Send("text", 1, -2, 3, 4, 1L << 40) != 42 || MPI_Finalize(); }
