//! The rules for the arguments of windows and one-sided calls. Epochs and bounds take all ranks' traces to judge.

use trace_format::Direction::{self, In, Out};
use trace_format::HandleKind::Window;
use trace_format::{Flaw, Function, Given, Gravity};

use super::Claim;
use super::buffers::{Items, Span};
use super::judge::{Judge, Subject};
use super::prototype::rules;
use crate::abi::{Parameter, TypeClass};
use crate::handles::Content;

rules! { rule:
    Win_create (base, size, disp_unit, info, comm, win) => |it| {
        creation(it, [info, comm, win]);
        let bytes = extent(it, size, disp_unit).filter(|&bytes| bytes > 0)?;
        it.pointer(base)?;
        let origin = it.args.word_of(base) as i128;
        let (addresses, count) = (origin..origin + i128::from(bytes), bytes as i64);
        it.one_object(Claim { buffer: base, origin, addresses, premise: None, counted_by: size.into(), count, datatype: None })
    };
    Win_allocate | Win_allocate_shared (size, disp_unit, info, comm, baseptr, win) => |it| {
        creation(it, [info, comm, win]);
        let bytes = extent(it, size, disp_unit)?;
        it.strictly_if(bytes > 0, |it| it.pointer(baseptr))
    };
    Win_create_dynamic (info, comm, win) => |it| creation(it, [info, comm, win]);
    Win_free (win: Handles) => |it| {
        let (subject, win) = it.pointee(win)?;
        it.with_members(subject, Window, win)
    };
    Win_shared_query (win, rank) => |it| with_target(it, rank, win);
    Win_get_group (win, group) => |it| it.object(Window, win).and(it.pointer(group));
    Win_unlock_all | Win_flush_all | Win_flush_local_all | Win_sync | Win_complete | Win_wait | Win_test | Win_set_info
    | Win_get_info | Win_set_name | Win_get_attr | Win_set_errhandler (win) => |it| it.object(Window, win);

    Win_fence (assert, win) => |it| exposed(it, win).and(assertion(it, assert));
    Win_lock_all (assert, win) => |it| it.object(Window, win).and(assertion(it, assert));
    Win_post (group, assert, win) => |it| exposed(it, win).and(it.group(group)).and(assertion(it, assert));
    Win_start (group, assert, win) => |it| it.object(Window, win).and(it.group(group)).and(assertion(it, assert));
    Win_lock (lock_type, rank, assert, win) => |it| {
        with_target(it, rank, win);
        it.one_of(lock_type, it.int(lock_type), &[it.args.abi.constants.lock_exclusive, it.args.abi.predefined.lock_shared]);
        assertion(it, assert)
    };
    Win_unlock | Win_flush | Win_flush_local (rank, win) => |it| with_target(it, rank, win);

    Put | Rput | Get | Rget (
        origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, win
    ) => |it| {
        let way = if matches!(it.function.base(), Function::Put | Function::Rput) { Out } else { In };
        let target = Target::of(it, [target_rank, target_disp, target_count, target_datatype], win);
        target.meet(it, [origin_addr, origin_count, origin_datatype], way)
    };
    Accumulate | Raccumulate (
        origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, op, win
    ) => |it| {
        let target = Target::of(it, [target_rank, target_disp, target_count, target_datatype], win);
        target.meet(it, [origin_addr, origin_count, origin_datatype], Out);
        target.combine(it, op, false)
    };
    Get_accumulate | Rget_accumulate (
        origin_addr, origin_count, origin_datatype, result_addr, result_count, result_datatype,
        target_rank, target_disp, target_count, target_datatype, op, win
    ) => |it| {
        let target = Target::of(it, [target_rank, target_disp, target_count, target_datatype], win);
        let origin = [origin_addr, origin_count, origin_datatype];
        let given = (!it.is_no_op(op)).then(|| target.meet(it, origin, Out)).flatten();
        let taken = target.meet(it, [result_addr, result_count, result_datatype], In);
        target.combine(it, op, true);
        it.begin_apart(given, taken)
    };
    Fetch_and_op (origin_addr, result_addr, datatype, target_rank, target_disp, op, win) => |it| {
        let item = one_item(it, [datatype, target_rank, target_disp], win)?;
        it.accumulation(op, Some(item.datatype), true);
        let given = (!it.is_no_op(op)).then(|| it.blocks(origin_addr, item, 1, Out)).flatten();
        let taken = it.blocks(result_addr, item, 1, In);
        it.leniently(|it| it.apart(given, taken))
    };
    Compare_and_swap (origin_addr, compare_addr, result_addr, datatype, target_rank, target_disp, win) => |it| {
        let item = one_item(it, [datatype, target_rank, target_disp], win)?;
        for (buffer, way) in [(origin_addr, Out), (compare_addr, Out), (result_addr, In)] {
            it.blocks(buffer, item, 1, way);
        }
        let gravity = match item.datatype.basic?.class {
            TypeClass::FloatingPoint | TypeClass::Complex | TypeClass::Pair | TypeClass::Packed => Gravity::Invalid,
            TypeClass::Character => Gravity::Unportable,
            _ => return None,
        };
        it.note::<()>(item.datatype.subject.breach(gravity, item.datatype.value(), Flaw::NotForThisCall))
    };
}

fn creation(it: &mut Judge, [info, comm, win]: [Parameter; 3]) -> Option<()> {
    it.hints(info);
    it.intracomm(comm).and(it.pointer(win))
}

/// The bytes of this rank's part of a window.
fn extent(it: &mut Judge, size: Parameter, disp_unit: Parameter) -> Option<u64> {
    let bytes = it.size(size);
    it.within(disp_unit, it.args.count_of(disp_unit), 1..=i64::MAX);
    bytes
}

/// Demands that a window which is opened to other ranks still has its memory (MPI 4.1, 12.2.1).
fn exposed(it: &mut Judge, win: Parameter) -> Option<()> {
    it.object(Window, win)?;
    let (handle, stack_pointer) = (it.args.handle_of(win, Window), it.args.raw.caller().stack);
    let outer_frames = it.tables.as_mut()?.lock().stack_windows.get(&handle).cloned();
    if outer_frames.is_some_and(|frames| frames.contains(&stack_pointer)) {
        return it.invalid(win, Given::Bits(handle.bits()), Flaw::FrameGone);
    }
    Some(())
}

/// Says whether the target is a process.
fn with_target(it: &mut Judge, rank: Parameter, win: Parameter) -> bool {
    let window = it.object(Window, win);
    it.peer(rank, window)
}

/// A sum of the assertions that the call takes. Some MPIs take those of other calls too.
fn assertion(it: &mut Judge, assert: Parameter) -> Option<()> {
    let [no_check, no_store, no_put, no_precede, no_succeed] = it.args.abi.constants.assertions;
    let taken = match it.function {
        Function::Win_fence => no_store | no_put | no_precede | no_succeed,
        Function::Win_post => no_check | no_store | no_put,
        _ => no_check,
    };
    let gravity = match it.args.int_of(assert) & !taken {
        0 => return Some(()),
        others if others & !(no_check | no_store | no_put | no_precede | no_succeed) == 0 => {
            Gravity::Unportable
        }
        _ => Gravity::Invalid,
    };
    it.note(Subject::from(assert).breach(gravity, Given::Number(it.int(assert)), Flaw::NoSuchConstant))
}

/// The target's side of an access.
#[derive(Clone, Copy)]
struct Target {
    is_process: bool,
    items: Option<Items>,
}

impl Target {
    fn of(it: &mut Judge, [rank, displacement, count, datatype]: [Parameter; 4], win: Parameter) -> Self {
        let is_process = with_target(it, rank, win);
        it.strictly_if(is_process, |it| it.size(displacement));
        Self { is_process, items: it.strictly_if(is_process, |it| it.items(count, datatype)) }
    }

    /// Judges a buffer of the origin's. As in a message, the data must fit the side that it goes to.
    fn meet(
        self,
        it: &mut Judge,
        origin @ [_, count, datatype]: [Parameter; 3],
        way: Direction,
    ) -> Option<Span> {
        let span = it.message(origin, way, self.is_process);
        if let Some(target) = self.items.filter(|_| self.is_process) {
            let origin = it.items(count, datatype)?;
            let (given, room) = if way == Out { (origin, target) } else { (target, origin) };
            it.matching(given, room, Gravity::Suspect);
        }
        span
    }

    fn combine(self, it: &mut Judge, op: Parameter, fetches: bool) -> Option<()> {
        let datatype = self.items.filter(|items| items.count > 0).map(|items| items.datatype);
        it.strictly_if(self.is_process, |it| it.accumulation(op, datatype, fetches))
    }
}

/// The one item of a predefined datatype that an atomic call works on, if its target is a process.
fn one_item(it: &mut Judge, [datatype, rank, displacement]: [Parameter; 3], win: Parameter) -> Option<Items> {
    with_target(it, rank, win).then_some(())?;
    it.size(displacement);
    let known = it.committed(datatype)?;
    if known.basic.is_none() && known.traits.content != Content::Unknown {
        return it.invalid(datatype, known.value(), Flaw::NotPredefined);
    }
    Some(Items { count: 1, counted_by: datatype.into(), datatype: known })
}
