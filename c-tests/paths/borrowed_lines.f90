! gfortran 12 gives the marked calls the line of their block's last statement, or of their procedure.
module requests
  use mpi
  implicit none
contains
  subroutine agree(comm, error)
    integer, intent(in) :: comm
    integer, intent(out) :: error
    call MPI_Barrier(comm, error) ! @barrier
    if (error /= 0) stop 1
  end subroutine
end module

program borrowed_lines
  use requests
  implicit none
  integer :: error, rank, step, comms(2), request(2), status(MPI_STATUS_SIZE)
  call MPI_Init(error) ! @init
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  request = MPI_REQUEST_NULL
  comms = MPI_COMM_WORLD
  do step = 1, 3
    call MPI_Wait(request(rank + 1), status, error) ! @wait
    call agree(comms(rank + 1), error) ! @agree
    call agree(MPI_COMM_SELF, error)
    if (error /= 0) stop 1
  end do
  call MPI_Finalize(error)
end program
