! 24 steps of two sweeps and a solver, with output in every sixth.
module solver
  use mpi
  use iso_c_binding
  implicit none
  interface
    subroutine usleep(microseconds) bind(c)
      import
      integer(c_int), value :: microseconds
    end subroutine
  end interface
contains
  subroutine sweep(old, new)
    integer, intent(in) :: old
    integer, intent(out) :: new
    integer :: error
    call usleep(200)
    call mpi_allreduce(old, new, 1, mpi_integer, mpi_max, mpi_comm_world, error)
    if (error /= mpi_success) stop 1
  end subroutine
end module

program steps
  use solver
  implicit none
  integer :: step, round, a, b, error
  call mpi_init(error)
  a = 0
  do step = 1, 24 + command_argument_count() ! @steps
    call sweep(a, b)
    call sweep(b, a)
    round = 0
    do
      call sweep(a, b)
      round = round + 1
      if (round > 1 + mod(step, 3)) exit
    end do
    if (mod(step, 6) == 0) call mpi_reduce(a, b, 1, mpi_integer, mpi_sum, 0, mpi_comm_world, error)
  end do
  call mpi_finalize(error)
end program
