//! The local calls that can be given a wrong argument, or come at the wrong time. They are judged, and not recorded.

use crate::entry::export::wrappers;

/// Exports each function with its number of arguments, and with that of its large-count form after `_c`.
macro_rules! local_calls {
    ($($name:ident($arity:literal $(, _c $large_arity:literal)?))*) => {$(
        #[allow(unsafe_code)]
        const _: () = {
            use trace_format::Function;
            use $crate::abi::{Role, Signature};
            use $crate::call::{Effect, Row};
            use $crate::entry::export::{Exported, stub};

            const fn row(function: Function) -> Row {
                let roles: &[Role] = match function.is_large() {
                    $(true => &[Role::Other; $large_arity],)?
                    _ => &[Role::Other; $arity],
                };
                let signature = Signature::new(roles, function.is_large());
                Row { function, signature, effect: Effect::Local, describe: |_| () }
            }
            wrappers!(@row Function::$name; concat!("MPI_", stringify!($name)));
            $(
                const _: usize = $large_arity;
                wrappers!(@row Function::$name.large(); concat!("MPI_", stringify!($name), "_c"));
            )?
        };
    )*};
}

local_calls! {
    Get_processor_name(2) Query_thread(1) Alloc_mem(3) Info_set(3)

    Comm_rank(2) Comm_size(2) Comm_remote_size(2) Comm_compare(3) Comm_test_inter(2) Comm_get_name(3)
    Comm_get_attr(4) Comm_set_attr(3) Comm_delete_attr(2) Comm_set_errhandler(2) Comm_get_errhandler(2)
    Group_rank(2) Group_size(2) Group_compare(3) Group_translate_ranks(5)

    Topo_test(2) Dims_create(3) Cart_coords(4) Cart_get(5) Cart_rank(3) Cart_shift(5) Cartdim_get(2)
    Graph_neighbors(4) Graph_neighbors_count(3) Dist_graph_neighbors(7) Dist_graph_neighbors_count(4)

    Type_size(2, _c 2) Type_size_x(2) Type_get_extent(3, _c 3) Type_get_extent_x(3) Type_get_true_extent(3, _c 3)
    Type_get_true_extent_x(3) Type_get_envelope(5, _c 6) Type_get_contents(7, _c 9) Type_get_name(3) Type_set_name(2)
    Type_create_f90_integer(2) Type_create_f90_real(3) Type_create_f90_complex(3) Get_address(2)
    Pack(7, _c 7) Unpack(7, _c 7) Pack_size(4, _c 4) Reduce_local(5, _c 5)

    Get_count(3, _c 3) Get_elements(3, _c 3) Test_cancelled(2)
    Win_shared_query(5, _c 5) Win_get_attr(4) Win_set_errhandler(2) File_get_view(5)
}
