//! What machine instructions do, as far as that tells where a statement ends and what it calls.

use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, OpAccess};
use object::Architecture;

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// The address after it, to which a call returns.
    pub end: u64,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Call(Target),
    /// A jump, a return, or something that cannot be decoded.
    Branch(Target),
    /// It writes to memory.
    Store,
    /// It changes registers only.
    Compute,
}

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Address(u64),
    /// To the address that the loader has put at this one.
    Slot(u64),
    Unknown,
}

/// The instructions of `code`, which lies at `address`. A processor that is not known has none.
pub fn decode(architecture: Architecture, address: u64, code: &[u8]) -> Vec<Instruction> {
    match architecture {
        Architecture::X86_64 => x86_64(address, code),
        Architecture::Aarch64 => aarch64(address, code),
        _ => Vec::new(),
    }
}

fn x86_64(address: u64, code: &[u8]) -> Vec<Instruction> {
    let mut factory = InstructionInfoFactory::new();
    let describe = |instruction: iced_x86::Instruction| {
        let target = match instruction.near_branch_target() {
            0 if instruction.is_ip_rel_memory_operand() => Target::Slot(instruction.ip_rel_memory_address()),
            0 => Target::Unknown,
            address => Target::Address(address),
        };
        let writes = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead);
        let effect = match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => Effect::Call(target),
            FlowControl::Next => {
                let stores =
                    factory.info(&instruction).used_memory().iter().any(|memory| writes(memory.access()));
                if stores { Effect::Store } else { Effect::Compute }
            }
            _ => Effect::Branch(target),
        };
        Instruction { end: instruction.next_ip(), effect }
    };
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().map(describe).collect()
}

/// By the encodings of the Arm Architecture Reference Manual, chapter C4.
fn aarch64(mut address: u64, code: &[u8]) -> Vec<Instruction> {
    // A stub of the procedure linkage table is `adrp x16, page`, `ldr x17, [x16, offset]` and `br x17`.
    let (mut page, mut slot) = (0, Target::Unknown);
    let describe = |bytes: &[u8; 4]| {
        let word = u32::from_le_bytes(*bytes);
        let is = |mask: u32, value: u32| word & mask == value;
        let signed = |value: u32, bits: u32| i64::from((value << (32 - bits)) as i32 >> (32 - bits));
        if is(0x9f00_001f, 0x9000_0010) {
            let pages = signed((word >> 5) << 2 | (word >> 29) & 3, 21);
            page = (address & !0xfff).wrapping_add_signed(pages << 12);
        } else if is(0xffc0_03ff, 0xf940_0211) {
            slot = Target::Slot(page.wrapping_add(u64::from(word >> 10 & 0xfff) * 8));
        }
        let is_load = is(0x0040_0000, 0x0040_0000)
            || is(0x3b00_0000, 0x1800_0000) // of a literal
            || is(0x3c80_0000, 0x3880_0000); // with sign extension
        let effect = if is(0xfc00_0000, 0x9400_0000) {
            Effect::Call(Target::Address(address.wrapping_add_signed(signed(word, 26) * 4)))
        } else if is(0xffff_fc1f, 0xd63f_0000) {
            Effect::Call(Target::Unknown)
        } else if is(0x1c00_0000, 0x1400_0000) && !is(0xffc0_0000, 0xd500_0000) {
            Effect::Branch(if word == 0xd61f_0220 { slot } else { Target::Unknown })
        } else if is(0x0a00_0000, 0x0800_0000) && !is_load {
            Effect::Store
        } else {
            Effect::Compute
        };
        address = address.wrapping_add(4);
        Instruction { end: address, effect }
    };
    code.as_chunks().0.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    fn effects(architecture: Architecture, code: &[u8]) -> Vec<Effect> {
        decode(architecture, 0x1000, code).iter().map(|instruction| instruction.effect).collect()
    }

    #[test]
    fn x86_64_tells_loads_from_stores_and_where_calls_go() {
        // mov eax, [rbp-4]; mov [rbp-4], eax; call 0x1010; jmp [0x1020]
        let code = [0x8b, 0x45, 0xfc, 0x89, 0x45, 0xfc, 0xe8, 5, 0, 0, 0, 0xff, 0x25, 0x0f, 0, 0, 0];
        let expected = [Compute, Store, Call(Target::Address(0x1010)), Branch(Target::Slot(0x1020))];
        assert_eq!(effects(Architecture::X86_64, &code), expected);
    }

    #[test]
    fn aarch64_tells_loads_from_stores_and_where_calls_go() {
        // ldrsw x0, [sp, 4]; str w0, [sp, 4]; bl 0x1000; adrp x16, 0x2000; ldr x17, [x16, 8]; br x17
        let code = [0xb980_07e0_u32, 0xb900_07e0, 0x97ff_fffe, 0xb000_0010, 0xf940_0611, 0xd61f_0220];
        let expected =
            [Compute, Store, Call(Target::Address(0x1000)), Compute, Compute, Branch(Target::Slot(0x2008))];
        assert_eq!(effects(Architecture::Aarch64, &code.map(u32::to_le_bytes).concat()), expected);
    }
}
