! Barriers in a row, which gfortran gives one line, after others that the optimiser moves and copies.
module sweeps
  use mpi
  implicit none
contains
  subroutine sweep(count, comm)
    integer :: count, comm, copy, error, step
    logical :: found
    call MPI_Barrier(comm, error) ! @first
    call MPI_Comm_dup(comm, copy, error)
    do step = 1, count
      if (mod(step, 2) == 0) call MPI_Barrier(copy, error) ! @even
      call MPI_Allreduce(MPI_IN_PLACE, count, 1, MPI_INTEGER, MPI_MAX, copy, error)
      select case (step)
      case (1)
        call MPI_Iprobe(0, 0, copy, found, MPI_STATUS_IGNORE, error)
      case (2)
        call MPI_Barrier(comm, error) ! @second
      end select
    end do
    call MPI_Barrier(copy, error) ! @penultimate
    call MPI_Barrier(copy, error) ! @last
    call MPI_Comm_free(copy, error)
  end subroutine
end module

program calls_in_a_row
  use sweeps
  integer :: count = 5, error
  call MPI_Init(error)
  call sweep(count, MPI_COMM_WORLD)
  call MPI_Finalize(error)
end program
