// Rank 0 sends 20,000 messages of 4 bytes, which is enough for its methods to be compiled. Then it catches an error.
package languages;

import mpi.MPI;
import mpi.MPIException;

public class Exchange {
    static class Halo {
        static void push(int[] cells) throws MPIException {
            MPI.COMM_WORLD.send(cells, 1, MPI.INT, 1, 0); // @send
        }
    }

    public static void main(String[] args) throws MPIException {
        MPI.Init(args); // @init
        int rank = MPI.COMM_WORLD.getRank();
        int[] cells = new int[1];
        for (int round = 0; round < 20000; round++) {
            if (rank == 0) Halo.push(cells);
            else MPI.COMM_WORLD.recv(cells, 1, MPI.INT, 0, 0); // @receive
            if (round == 10000) System.gc();
        }
        MPI.COMM_WORLD.setErrhandler(MPI.ERRORS_RETURN);
        try {
            if (rank == 0) MPI.COMM_WORLD.sSend(cells, 1, MPI.INT, 7, 0);
        } catch (MPIException refusal) {
            System.out.println("caught");
        }
        MPI.Finalize();
    }
}
