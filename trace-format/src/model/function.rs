//! The one table of recorded functions.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Direction;

/// A recorded function, such as `Function::Send`. It prints as `MPI_Send`.
///
/// The stored number is `large << 15 | family << 8 | position in the family`. A large-count form
/// (`MPI_Send_c`) differs from its plain form, so compare [`base`](Self::base)s.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Function(pub u16);

const LARGE: u16 = 1 << 15;

macro_rules! functions {
    ($($family:ident = $number:literal { $($name:ident)* })*) => {
        /// A chapter of the standard, more or less. `Marker` and `PlainFile` are for events that are no MPI calls.
        /// `Local` calls are no events, and appear only in an [`Objection`](crate::Objection).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Family { $($family = $number),* }

        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        mod position { $(pub enum $family { $($name),* })* }

        #[allow(non_upper_case_globals, missing_docs)]
        impl Function {
            $($(pub const $name: Self = Self($number << 8 | position::$family::$name as u16);)*)*
        }

        const TABLE: &[(Family, &[[&str; 2]])] = &[$((Family::$family, &[
            $([concat!("MPI_", stringify!($name)), concat!("MPI_", stringify!($name), "_c")]),*
        ])),*];
    };
}

// Traces store positions: add a function at the end of its family, and remove none.
functions! {
    Environment = 0 {
        Init Init_thread Finalize Abort Pcontrol Session_init Session_finalize
    }
    PointToPoint = 1 {
        Send Ssend Bsend Rsend Isend Issend Ibsend Irsend Recv Irecv Sendrecv Sendrecv_replace Isendrecv
        Isendrecv_replace Mrecv Imrecv Send_init Ssend_init Bsend_init Rsend_init Recv_init Psend_init
        Precv_init Pready Pready_range Pready_list Parrived Buffer_attach Buffer_detach Buffer_flush
        Buffer_iflush Comm_attach_buffer Comm_detach_buffer Comm_flush_buffer Comm_iflush_buffer
        Session_attach_buffer Session_detach_buffer Session_flush_buffer Session_iflush_buffer
    }
    Probe = 2 {
        Probe Iprobe Mprobe Improbe
    }
    Completion = 3 {
        Wait Waitall Waitany Waitsome Test Testall Testany Testsome Request_get_status
        Request_get_status_all Request_get_status_any Request_get_status_some
    }
    Request = 4 {
        Start Startall Cancel Request_free Grequest_start Grequest_complete
    }
    Collective = 5 {
        Barrier Ibarrier Barrier_init Bcast Ibcast Bcast_init Gather Igather Gather_init Gatherv
        Igatherv Gatherv_init Scatter Iscatter Scatter_init Scatterv Iscatterv Scatterv_init Allgather
        Iallgather Allgather_init Allgatherv Iallgatherv Allgatherv_init Alltoall Ialltoall
        Alltoall_init Alltoallv Ialltoallv Alltoallv_init Alltoallw Ialltoallw Alltoallw_init Reduce
        Ireduce Reduce_init Allreduce Iallreduce Allreduce_init Reduce_scatter Ireduce_scatter
        Reduce_scatter_init Reduce_scatter_block Ireduce_scatter_block Reduce_scatter_block_init Scan
        Iscan Scan_init Exscan Iexscan Exscan_init Neighbor_allgather Ineighbor_allgather
        Neighbor_allgather_init Neighbor_allgatherv Ineighbor_allgatherv Neighbor_allgatherv_init
        Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoall_init Neighbor_alltoallv
        Ineighbor_alltoallv Neighbor_alltoallv_init Neighbor_alltoallw Ineighbor_alltoallw
        Neighbor_alltoallw_init
    }
    Communicator = 6 {
        Comm_dup Comm_dup_with_info Comm_idup Comm_idup_with_info Comm_create Comm_create_group
        Comm_create_from_group Comm_split Comm_split_type Comm_free Comm_disconnect Comm_set_info
        Intercomm_create Intercomm_create_from_groups Intercomm_merge Cart_create Cart_sub Graph_create
        Dist_graph_create Dist_graph_create_adjacent Comm_spawn Comm_spawn_multiple Comm_connect
        Comm_accept Comm_join Open_port Close_port Publish_name Unpublish_name Lookup_name Comm_set_name
    }
    Datatype = 7 {
        Type_contiguous Type_vector Type_create_hvector Type_indexed Type_create_hindexed
        Type_create_indexed_block Type_create_hindexed_block Type_create_struct Type_create_subarray
        Type_create_darray Type_create_resized Type_dup Type_hvector Type_hindexed Type_struct
        Type_commit Type_free
    }
    Handle = 8 {
        Comm_group Comm_remote_group Win_get_group File_get_group Group_union Group_intersection
        Group_difference Group_incl Group_excl Group_range_incl Group_range_excl Group_from_session_pset
        Group_free Op_create Op_free Info_create Info_create_env Info_dup Comm_get_info Win_get_info
        File_get_info Session_get_info Session_get_pset_info Info_free Comm_create_errhandler
        Win_create_errhandler File_create_errhandler Session_create_errhandler Errhandler_create
        Errhandler_free Comm_create_keyval Win_create_keyval Type_create_keyval Keyval_create
        Comm_free_keyval Win_free_keyval Type_free_keyval Keyval_free
    }
    OneSided = 9 {
        Win_create Win_allocate Win_allocate_shared Win_create_dynamic Win_free Win_set_info Put Get
        Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate Rget_accumulate
        Win_fence Win_post Win_start Win_complete Win_wait Win_test Win_lock Win_unlock Win_lock_all
        Win_unlock_all Win_flush Win_flush_all Win_flush_local Win_flush_local_all Win_sync Win_set_name
        Win_attach Win_detach
    }
    File = 10 {
        File_open File_close File_delete File_set_size File_preallocate File_set_info File_set_view
        File_set_atomicity File_sync File_seek File_seek_shared File_get_position_shared File_get_size
        File_read File_read_at File_read_all File_read_at_all File_read_shared File_read_ordered
        File_iread File_iread_at File_iread_all File_iread_at_all File_iread_shared File_read_all_begin
        File_read_all_end File_read_at_all_begin File_read_at_all_end File_read_ordered_begin
        File_read_ordered_end File_write File_write_at File_write_all File_write_at_all
        File_write_shared File_write_ordered File_iwrite File_iwrite_at File_iwrite_all
        File_iwrite_at_all File_iwrite_shared File_write_all_begin File_write_all_end
        File_write_at_all_begin File_write_at_all_end File_write_ordered_begin File_write_ordered_end
    }
    Marker = 11 {
        Region_begin Region_end Skipped
    }
    Local = 12 {
        Comm_rank Comm_size Comm_remote_size Comm_compare Comm_test_inter Comm_get_name Comm_get_attr
        Comm_set_attr Comm_delete_attr Comm_set_errhandler Comm_get_errhandler Comm_f2c Group_rank
        Group_size Group_compare Group_translate_ranks Topo_test Dims_create Cart_coords Cart_get
        Cart_rank Cart_shift Cartdim_get Graph_neighbors Graph_neighbors_count Dist_graph_neighbors
        Dist_graph_neighbors_count Type_size Type_size_x Type_get_extent Type_get_extent_x
        Type_get_true_extent Type_get_true_extent_x Type_get_envelope Type_get_contents Type_get_name
        Type_set_name Type_create_f90_integer Type_create_f90_real Type_create_f90_complex Type_f2c
        Get_count Get_elements Test_cancelled Pack Unpack Pack_size Reduce_local Alloc_mem
        Win_shared_query Win_get_attr Win_set_errhandler File_get_view Info_set Get_processor_name
        Get_address Query_thread
    }
    PlainFile = 13 {
        open close fsync read pread readv write pwrite writev fopen fclose fflush fread fgets fgetc getline
        fscanf fwrite fputs fputc fprintf
    }
}

impl Function {
    /// The large-count form of this function.
    pub const fn large(self) -> Self {
        Self(self.0 | LARGE)
    }

    /// What a place outside MPI calls, such as that of a crash. No event has it, and its name is empty.
    pub const NONE: Self = Self(u16::MAX);

    /// Whether this is a large-count form.
    pub const fn is_large(self) -> bool {
        self.0 & LARGE != 0
    }

    /// This function without its `_c`.
    pub const fn base(self) -> Self {
        Self(self.0 & !LARGE)
    }

    #[inline]
    fn row(self) -> Option<(Family, &'static [&'static str; 2])> {
        let [family, position] = self.base().0.to_be_bytes();
        let (family, names) = TABLE.get(usize::from(family))?;
        Some((*family, names.get(usize::from(position))?))
    }

    /// The C name, such as `MPI_Send`.
    pub fn name(self) -> &'static str {
        let otherwise = if self == Self::NONE { "" } else { "MPI_unknown" };
        self.row().map_or(otherwise, |(family, names)| match family {
            Family::PlainFile => &names[0]["MPI_".len()..],
            _ => names[usize::from(self.is_large())],
        })
    }

    /// The family. A function from a later release counts as `Environment`.
    #[inline]
    pub fn family(self) -> Family {
        self.row().map_or(Family::Environment, |(family, _)| family)
    }

    /// Whether this is a call to MPI, and not a marker such as the start of a region.
    #[inline]
    pub fn is_mpi(self) -> bool {
        // One comparison settles it for the functions that are called most.
        const { assert!((Family::Marker as u16) < Family::PlainFile as u16) };
        self.0 < (Family::Marker as u16) << 8 || self.is_rarer_mpi()
    }

    #[cold]
    fn is_rarer_mpi(self) -> bool {
        self.base().0 >> 8 != Family::Marker as u16 && !self.is_plain_file()
    }

    /// Whether this is one of the C library's functions on files.
    ///
    /// Its event sums up `calls` of about one size, which took `time`, and stands at one moment after the last of
    /// them. Their time is part of the thread's time outside MPI, unless the event has a `depth`.
    #[inline]
    pub fn is_plain_file(self) -> bool {
        self.base().0 >> 8 == Family::PlainFile as u16
    }

    /// Which way a function on [plain files](Self::is_plain_file) moves data, if it does.
    pub fn plain_direction(self) -> Option<Direction> {
        use Function as F;
        match self {
            F::read | F::pread | F::readv | F::fread | F::fgets | F::fgetc | F::getline | F::fscanf => {
                Some(Direction::In)
            }
            F::write | F::pwrite | F::writev | F::fwrite | F::fputs | F::fputc | F::fprintf => {
                Some(Direction::Out)
            }
            _ => None,
        }
    }

    /// Every function that can be an event, without the large-count forms.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE
            .iter()
            .filter(|(family, _)| *family != Family::Local)
            .flat_map(|&(family, names)| (0..names.len() as u16).map(move |n| Self((family as u16) << 8 | n)))
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
