! Named regions for mpitrace. Compile this file with the program. Without libmpitrace.so the
! routines do nothing. With a C library older than glibc 2.34, add -ldl.
!
!     use mpitrace
!     call mpitrace_begin("solve")        ! or with a value: ("level", 3), ("field", "pressure")
!     call mpitrace_end("solve")
!
! Trailing blanks are no part of a name or value.
module mpitrace
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: mpitrace_begin, mpitrace_end

  interface mpitrace_begin
    module procedure begin_plain, begin_int32, begin_int64, begin_string
  end interface

  abstract interface
    subroutine begin_function(name, length, number, text, text_length) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length, text_length
      type(c_ptr), value :: number, text
    end subroutine
    subroutine end_function(name, length) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine
  end interface

  interface
    type(c_funptr) function dlsym(scope, symbol) bind(c)
      import
      type(c_ptr), value :: scope
      character(kind=c_char), intent(in) :: symbol(*)
    end function
  end interface

  ! Threads that look the library up at the same time store the same values.
  logical, volatile :: looked = .false.
  type(c_funptr), volatile :: begin_address = c_null_funptr, end_address = c_null_funptr

contains

  logical function is_traced()
    if (.not. looked) then
      begin_address = dlsym(c_null_ptr, "mpitrace_region_begin" // c_null_char)
      end_address = dlsym(c_null_ptr, "mpitrace_region_end" // c_null_char)
      looked = .true.
    end if
    is_traced = c_associated(begin_address) .and. c_associated(end_address)
  end function

  subroutine begin_any(name, number, text, text_length)
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: number, text
    integer, intent(in) :: text_length
    procedure(begin_function), pointer :: begin
    if (.not. is_traced()) return
    call c_f_procpointer(begin_address, begin)
    call begin(name, int(len_trim(name), c_size_t), number, text, int(text_length, c_size_t))
  end subroutine

  subroutine begin_plain(name)
    character(*), intent(in) :: name
    call begin_any(name, c_null_ptr, c_null_ptr, 0)
  end subroutine

  subroutine begin_int32(name, value)
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: value
    call begin_int64(name, int(value, c_int64_t))
  end subroutine

  subroutine begin_int64(name, value)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in), target :: value
    call begin_any(name, c_loc(value), c_null_ptr, 0)
  end subroutine

  subroutine begin_string(name, value)
    character(*), intent(in) :: name, value
    character(kind=c_char), target :: text(len(value) + 1)
    text = transfer(value // " ", text)
    call begin_any(name, c_null_ptr, c_loc(text), len_trim(value))
  end subroutine

  subroutine mpitrace_end(name)
    character(*), intent(in) :: name
    procedure(end_function), pointer :: finish
    if (.not. is_traced()) return
    call c_f_procpointer(end_address, finish)
    call finish(name, int(len_trim(name), c_size_t))
  end subroutine

end module
