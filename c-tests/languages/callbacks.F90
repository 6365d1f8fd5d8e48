! An attribute's destructor, which MPI_Finalize runs, sends oneself 12 bytes.
subroutine forget(comm, key, attribute, state, error)
  implicit none
  include 'mpif.h'
  integer :: comm, key, error, values(3) = 0
  integer(kind=MPI_ADDRESS_KIND) :: attribute, state
  if (attribute /= 7 .or. state /= 8) stop 3
  call MPI_Sendrecv_replace(values, 3, MPI_INTEGER, 0, 0, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! @send
end subroutine

program callbacks
  implicit none
  include 'mpif.h'
  external forget
  integer :: key, error
  call MPI_Init(error)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, key, 8_MPI_ADDRESS_KIND, error)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, 7_MPI_ADDRESS_KIND, error)
  call MPI_Finalize(error)
end program
