//! The rules for MPI-IO.

use trace_format::Direction::{self, In, Out};
use trace_format::HandleKind::File;
use trace_format::{Flaw, Given};

use super::judge::Judge;
use super::prototype::rules;
use crate::abi::Parameter;

rules! { rule:
    File_open (comm, filename, amode, info, fh) => |it| {
        it.intracomm(comm).and(it.pointer(filename)).and(it.pointer(fh));
        it.hints(info);
        let [read, write, both, create, exclusive] = it.args.abi.predefined.access_modes;
        let mode = it.args.int_of(amode);
        if (mode & (read | write | both)).count_ones() != 1 || mode & read != 0 && mode & (create | exclusive) != 0 {
            return it.invalid(amode, Given::Number(mode.into()), Flaw::NoSuchConstant);
        }
    };
    File_close (fh: Files) => |it| {
        let (subject, fh) = it.pointee(fh)?;
        it.with_members(subject, File, fh)
    };
    File_set_size | File_preallocate (fh, size) => |it| it.object(File, fh).and(it.size(size));
    File_set_view (fh, _disp, etype, filetype, datarep, info) => |it| {
        it.object(File, fh).and(it.committed(etype)).and(it.committed(filetype)).and(it.pointer(datarep));
        it.hints(info)
    };
    File_set_info | File_get_info | File_set_atomicity | File_sync | File_seek | File_seek_shared | File_get_view
    | File_get_position_shared | File_get_size | File_get_group | File_read_all_end | File_read_at_all_end
    | File_read_ordered_end | File_write_all_end | File_write_at_all_end | File_write_ordered_end
    (fh) => |it| it.object(File, fh);

    File_read | File_iread | File_read_shared | File_iread_shared | File_read_all | File_iread_all
    | File_read_all_begin | File_read_ordered | File_read_ordered_begin
    (fh, buf, count, datatype) => |it| access(it, fh, [buf, count, datatype], In);
    File_write | File_iwrite | File_write_shared | File_iwrite_shared | File_write_all | File_iwrite_all
    | File_write_all_begin | File_write_ordered | File_write_ordered_begin
    (fh, buf, count, datatype) => |it| access(it, fh, [buf, count, datatype], Out);
    File_read_at | File_iread_at | File_read_at_all | File_iread_at_all | File_read_at_all_begin
    (fh, offset, buf, count, datatype) => |it| access(it, fh, [buf, count, datatype], In).and(it.size(offset));
    File_write_at | File_iwrite_at | File_write_at_all | File_iwrite_at_all | File_write_at_all_begin
    (fh, offset, buf, count, datatype) => |it| access(it, fh, [buf, count, datatype], Out).and(it.size(offset));
}

fn access(it: &mut Judge, fh: Parameter, data: [Parameter; 3], way: Direction) -> Option<()> {
    it.object(File, fh).and(it.data(data, way)).map(drop)
}
