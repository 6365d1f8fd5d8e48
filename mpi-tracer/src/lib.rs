//! Records the MPI calls of an unchanged program.
