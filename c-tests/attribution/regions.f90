! The module's four ways to begin a region.
program regions
  use mpitrace
  implicit none
  include "mpif.h"
  integer :: error
  character(20) :: padded = "solve"

  call MPI_Init(error)
  call mpitrace_begin(padded)
  call mpitrace_begin("level", 2)
  call mpitrace_begin("cell", 5000000000_8)
  call mpitrace_begin("field", "pressure  ")
  call smooth()
  call mpitrace_end("solve")
  call MPI_Finalize(error)
end program

subroutine smooth()
  implicit none
  include "mpif.h"
  integer :: error
  call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine
