! Makes 1,000 rounds of two calls.
program loops
  use mpi
  implicit none
  integer :: round, total, error
  call MPI_Init(error)
  do round = 1, 1000
    call MPI_Allreduce(round, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
  call MPI_Finalize(error)
end program
