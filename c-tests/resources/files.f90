! Writes 5,000 bytes to a unit, and reads them back.
program files
  implicit none
  include 'mpif.h'
  integer :: error, numbers(1250)

  call MPI_Init(error)
  numbers = 7
  open (10, file='data', access='stream')
  write (10) numbers
  close (10) ! @write
  open (10, file='data', access='stream')
  read (10) numbers
  close (10)
  if (any(numbers /= 7)) error stop
  call MPI_Finalize(error)
end program
