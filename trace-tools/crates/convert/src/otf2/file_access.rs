//! The records of reading and writing files, through MPI or not.

use trace_format::*;

use super::codes::{IO_READ, IO_WRITE};
use super::definitions::FileHandle;
use super::records::{Pending, Records, record, request_number};

const NON_BLOCKING: u32 = 1;

/// The id that joins the two records of a blocking access. No request has it.
fn blocking_id(event: &Event<'_>) -> u64 {
    1 << 63 | request_number(RequestId { thread: event.thread, number: event.number })
}

impl Records<'_> {
    /// The id of the plain file that an event accesses.
    pub fn plain_file(&mut self, event: &Event<'_>) -> Option<u32> {
        Some(self.registry.files.number(self.rank.data_file(event.shape.site)?.into()))
    }

    fn file_handle(&mut self, event: &Event<'_>, file: CommId) -> Option<u32> {
        let of_mpi =
            self.rank.comm(file).map(|file| self.registry.files.number(self.run.comms[file].name.clone()));
        let (file, is_mpi) = (of_mpi.or_else(|| self.plain_file(event))?, of_mpi.is_some());
        Some(self.registry.file_handles.number(FileHandle { rank: self.rank.id(), file, is_mpi }))
    }

    pub fn begin_file_access(
        &mut self,
        event: &Event<'_>,
        (file, direction, bytes): (CommId, Direction, Bytes),
        request: Option<RequestId>,
    ) -> Option<Pending> {
        let (handle, bytes) = (self.file_handle(event, file)?, bytes * event.calls);
        let mode = if direction == Direction::In { IO_READ } else { IO_WRITE };
        let (flags, id) = request.map_or((0, blocking_id(event)), |id| (NON_BLOCKING, request_number(id)));
        record!(self, EvtWriter_IoOperationBegin(handle, mode, flags, bytes.0, id));
        request.inspect(|_| record!(self, EvtWriter_IoOperationIssued(handle, id)));
        Some(Pending::File(handle))
    }

    /// Ends a blocking access.
    pub fn end_file_access(&mut self, event: &Event<'_>, file: CommId, bytes: Bytes) {
        if let Some(handle) = self.file_handle(event, file) {
            record!(self, EvtWriter_IoOperationComplete(handle, (bytes * event.calls).0, blocking_id(event)));
        }
    }
}
