! Rank 0 sends 96 bytes to rank 1 five times, and both reduce and gather in place.
! -DUSE_MPI and -DUSE_F08 pick a module instead of mpif.h.
program exchange
#if defined(USE_F08)
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(1)
  type(MPI_Comm) :: copy
  type(MPI_Datatype) :: dozen
#elif defined(USE_MPI)
  use mpi
  implicit none
  integer :: requests(1), copy, dozen
#else
  implicit none
  include 'mpif.h'
  integer :: requests(1), copy, dozen
#endif
  double precision :: values(12) = 0
  integer :: rank, round, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call MPI_Type_contiguous(12, MPI_DOUBLE_PRECISION, dozen, error)
  call MPI_Type_commit(dozen, error)
  do round = 1, 5
    if (rank == 0) then
      call MPI_Send(values, 1, dozen, 1, round, copy, error) ! @send
    else
      call MPI_Irecv(values, 12, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, round, copy, requests(1), error) ! @receive
      call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, error)
    end if
  end do
  call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_DOUBLE_PRECISION, MPI_SUM, copy, error)
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values, 3, MPI_DOUBLE_PRECISION, copy, error)
  ! gfortran 12 gives no line to a call through a generic interface whose arguments are all variables.
  call MPI_Barrier(MPI_COMM_WORLD, error) ! @barrier
  call MPI_Type_free(dozen, error)
  call MPI_Comm_free(copy, error)
  call MPI_Finalize(error)
end program
