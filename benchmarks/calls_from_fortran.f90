! usage: calls_from_fortran ROUNDS
! The workload `self` of calls.c, through MPI's Fortran layer, with the part of its report that a comparison needs.
program calls_from_fortran
  use mpi
  implicit none
  double precision :: sent(64) = 0, received(64)
  integer :: requests(2), rank, round, rounds, error
  integer(8) :: start, finish, rate
  character(20) :: word

  call get_command_argument(1, word)
  read (word, *) rounds
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call system_clock(start, rate)
  do round = 1, rounds
    call MPI_Irecv(received, 64, MPI_DOUBLE_PRECISION, rank, mod(round, 4), MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(sent, 1 + mod(round, 8), MPI_DOUBLE_PRECISION, rank, mod(round, 4), MPI_COMM_WORLD, &
                   requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  call MPI_Finalize(error)
  call system_clock(finish)
  if (rank == 0) print '(a, i0, a, es14.7, a)', '{"calls": ', 3 * rounds, ', "spans": [], "end": ', &
    dble(finish - start) / rate, '}'
end program
