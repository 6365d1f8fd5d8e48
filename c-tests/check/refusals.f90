! Wrong calls, chosen by the argument. Two ranks.
program refusals
  use mpi
  implicit none
  character(16) :: chosen
  integer :: error, rank, request
  double precision :: values(2) = 0
  logical :: done = .true.
  call get_command_argument(1, chosen)
  if (chosen == 'early') call MPI_Comm_rank(MPI_COMM_WORLD, rank, error) ! @early
  call MPI_Init(error)
  call MPI_Allreduce(MPI_IN_PLACE, done, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
  call MPI_Irecv(values, 2, MPI_REAL8, MPI_PROC_NULL, MPI_ANY_TAG, MPI_COMM_WORLD, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  if (chosen == 'operation') call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_REAL8, MPI_BOR, MPI_COMM_WORLD, error) ! @operation
  call MPI_Finalize(error)
  if (chosen == 'late') call MPI_Barrier(MPI_COMM_WORLD, error) ! @late
end program
