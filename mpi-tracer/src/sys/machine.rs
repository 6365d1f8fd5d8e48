//! What differs between x86-64 and AArch64 in an interrupted thread: its registers, and its calls and returns.

use super::own_memory::{OwnMemory, Snapshot};
use super::stack::Registers;

/// How many integers and pointers a call passes in registers.
pub const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };

/// The instructions to which a signal handler returns, and how far above their stack pointer the context lies.
#[cfg(target_arch = "x86_64")]
const SIGNAL_RETURN: ([u8; 9], u64) = ([0x48, 0xC7, 0xC0, 0x0F, 0, 0, 0, 0x0F, 0x05], 0);
#[cfg(target_arch = "aarch64")]
const SIGNAL_RETURN: ([u8; 8], u64) =
    ([0x68, 0x11, 0x80, 0xD2, 0x01, 0, 0, 0xD4], size_of::<libc::siginfo_t>() as u64);

/// Where a context has the instruction pointer, the stack pointer, the frame pointer and any link register,
/// in words from the start of its registers.
#[cfg(target_arch = "x86_64")]
const PLACES: [Option<usize>; 4] =
    [Some(libc::REG_RIP as usize), Some(libc::REG_RSP as usize), Some(libc::REG_RBP as usize), None];
/// The fault's address comes first, then `x0` to `x30`, `sp` and `pc`.
#[cfg(target_arch = "aarch64")]
const PLACES: [Option<usize>; 4] = [Some(33), Some(32), Some(30), Some(31)];

fn registers_from(word: impl Fn(usize) -> Option<u64>) -> Option<Registers> {
    let [instruction, stack, frame, link] = PLACES.map(|place| place.map_or(Some(0), &word));
    Some(Registers { instruction: instruction?, stack: stack? & !7, frame: frame?, link: link? })
}

/// The registers in a signal's context.
pub fn registers(context: &libc::ucontext_t) -> Registers {
    let words = std::ptr::from_ref(&context.uc_mcontext).cast::<u64>();
    // SAFETY: each of the places is that of a register within the context.
    registers_from(|place| Some(unsafe { words.add(place).read() })).unwrap_or_default()
}

/// If a frame that returns to `address` with this `stack` pointer is a signal handler's: what that interrupted.
pub fn interrupted(address: u64, stack: u64, memory: &OwnMemory) -> Option<Registers> {
    let (instructions, distance) = SIGNAL_RETURN;
    memory.array(address).filter(|found| *found == instructions)?;
    let words = stack.checked_add(distance + std::mem::offset_of!(libc::ucontext_t, uc_mcontext) as u64)?;
    registers_from(|place| memory.word(words.checked_add(8 * place as u64)?))
}

/// The caller's registers, given those just after a call. The instruction is then within that call.
pub fn before_call(registers: Registers, memory: &OwnMemory) -> Option<Registers> {
    let (address, stack) = match cfg!(target_arch = "x86_64") {
        true => (memory.word(registers.stack)?, registers.stack + 8),
        false => (registers.link, registers.stack),
    };
    Some(Registers { instruction: address.checked_sub(1)?, stack, ..registers })
}

/// The target of the call that returns to `address`, if the instruction itself has that.
pub fn direct_callee(address: u64, memory: &OwnMemory) -> Option<u64> {
    target_of(memory.array(address.checked_sub(5)?)?, address)
}

/// The target of the direct call that ends with these bytes at `address`, if they are the end of one.
fn target_of([opcode, last @ ..]: [u8; 5], address: u64) -> Option<u64> {
    let last = i32::from_le_bytes(last);
    if cfg!(target_arch = "x86_64") {
        (opcode == 0xE8).then(|| address.wrapping_add_signed(last.into()))
    } else {
        // `BL` has a signed count of instructions in its lower 26 bits.
        (last as u32 >> 26 == 0b100101).then(|| (address - 4).wrapping_add_signed((last << 6 >> 4).into()))
    }
}

/// The function that the call which returns to `address` enters, unless it goes through a pointer of the program's.
/// One in another module is reached by a stub or a slot of the global offset table.
pub fn named_callee(address: u64, memory: &Snapshot) -> Option<u64> {
    let [first, rest @ ..] = memory.array::<6>(address.checked_sub(6)?)?;
    match (first, rest) {
        (0xFF, [0x15, distance @ ..]) if cfg!(target_arch = "x86_64") => {
            memory.word(address.wrapping_add_signed(i32::from_le_bytes(distance).into()))
        }
        _ => target_of(rest, address)
            .map(|target| slot_of_stub(target, memory).and_then(|slot| memory.word(slot)).unwrap_or(target)),
    }
}

/// The slot that the code at `address` jumps through, if it is a stub of the procedure linkage table.
#[cfg(target_arch = "x86_64")]
fn slot_of_stub(address: u64, memory: &Snapshot) -> Option<u64> {
    const END_BRANCH: &[u8] = &[0xF3, 0x0F, 0x1E, 0xFA];
    const BOUND_PREFIX: &[u8] = &[0xF2];
    let stub = memory.array::<11>(address)?;
    let jump =
        [END_BRANCH, BOUND_PREFIX].iter().fold(&stub[..], |code, &it| code.strip_prefix(it).unwrap_or(code));
    let (distance, rest) = jump.strip_prefix(&[0xFF, 0x25])?.split_first_chunk()?;
    Some(
        (address + (stub.len() - rest.len()) as u64)
            .wrapping_add_signed(i32::from_le_bytes(*distance).into()),
    )
}

/// Such a stub has `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`, perhaps after `bti c`.
#[cfg(target_arch = "aarch64")]
fn slot_of_stub(address: u64, memory: &Snapshot) -> Option<u64> {
    const BRANCH_TARGET: u32 = 0xD503_245F;
    let instruction = |at: u64| memory.array(at).map(u32::from_le_bytes);
    let address = if instruction(address)? == BRANCH_TARGET { address + 4 } else { address };
    let page = instruction(address).filter(|page| page & 0x9F00_001F == 0x9000_0010)?;
    let load = instruction(address + 4).filter(|load| load & 0xFFC0_03FF == 0xF940_0211)?;
    let pages = i64::from((page << 8) as i32 >> 13) << 2 | i64::from(page >> 29 & 3);
    Some((address & !0xFFF).wrapping_add_signed(pages << 12) + 8 * u64::from(load >> 10 & 0xFFF))
}
