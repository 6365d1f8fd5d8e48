//! What machine instructions do, as far as that tells where control goes and where a statement ends.

mod aarch64;
mod x86_64;

use object::Architecture;

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub start: u64,
    /// The address after it, to which a call returns.
    pub end: u64,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Call(Target),
    Jump(Target),
    /// A jump to this address that depends on a condition.
    Branch(u64),
    /// A jump through the table of a `switch`.
    Switch(JumpTable),
    Return,
    /// It raises a signal, or cannot be decoded.
    Trap,
    /// It writes to memory.
    Store,
    /// It changes registers only.
    Compute,
}

impl Effect {
    /// Whether another instruction than the next may run after it.
    pub fn transfers_control(self) -> bool {
        !matches!(self, Self::Store | Self::Compute)
    }
}

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Address(u64),
    /// To the address that the loader has put at this one.
    Slot(u64),
    Unknown,
}

/// A list of destinations, each of which is `base + (entry << shift)`. It is a guess from the instructions
/// that lie before a jump, so its user checks that the destinations make sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JumpTable {
    pub address: u64,
    /// The bytes of one entry: 1, 2, 4 or 8.
    pub entry_size: u8,
    pub is_signed: bool,
    pub shift: u8,
    pub base: u64,
    /// The number of entries, if the code tells it.
    pub length: Option<u32>,
}

impl JumpTable {
    /// Where the entry with these bytes leads.
    pub fn destination(&self, entry: &[u8]) -> u64 {
        let value = entry.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        let value = if self.is_signed { sign_extended(value, 8 * u32::from(self.entry_size)) } else { value };
        self.base.wrapping_add(value << self.shift)
    }
}

/// The lowest `bits` of a value as a signed number, in two's complement.
fn sign_extended(value: u64, bits: u32) -> u64 {
    ((value << (64 - bits)) as i64 >> (64 - bits)) as u64
}

/// The instructions of `code`, which lies at `address`. A processor that is not known has none.
pub fn decode(
    architecture: Architecture,
    address: u64,
    code: &[u8],
) -> Box<dyn Iterator<Item = Instruction> + '_> {
    match architecture {
        Architecture::X86_64 => Box::new(x86_64::decode(address, code)),
        Architecture::Aarch64 => Box::new(aarch64::decode(address, code)),
        _ => Box::new(std::iter::empty()),
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    fn effects(architecture: Architecture, code: &[u8]) -> Vec<Effect> {
        decode(architecture, 0x1000, code).map(|instruction| instruction.effect).collect()
    }

    fn aarch64_effects(words: &[u32]) -> Vec<Effect> {
        effects(Architecture::Aarch64, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }

    #[test]
    fn x86_64_tells_loads_from_stores_and_where_calls_go() {
        // mov eax, [rbp-4]; mov [rbp-4], eax; call 0x1010; jmp [0x1020]
        let code = [0x8b, 0x45, 0xfc, 0x89, 0x45, 0xfc, 0xe8, 5, 0, 0, 0, 0xff, 0x25, 0x0f, 0, 0, 0];
        let expected = [Compute, Store, Call(Target::Address(0x1010)), Jump(Target::Slot(0x1020))];
        assert_eq!(effects(Architecture::X86_64, &code), expected);
    }

    #[test]
    fn aarch64_tells_loads_from_stores_and_where_calls_go() {
        // ldrsw x0, [sp, 4]; str w0, [sp, 4]; bl 0x1000; adrp x16, 0x2000; ldr x17, [x16, 8]; br x17
        let code = [0xb980_07e0, 0xb900_07e0, 0x97ff_fffe, 0xb000_0010, 0xf940_0611, 0xd61f_0220];
        let expected =
            [Compute, Store, Call(Target::Address(0x1000)), Compute, Compute, Jump(Target::Slot(0x2008))];
        assert_eq!(aarch64_effects(&code), expected);
    }

    #[test]
    fn aarch64_tells_where_branches_go() {
        // b.ne 0x1008; cbz w0, 0x1000; tbnz w0, 1, 0x1000; b 0x1004; ret; brk 1000
        let code = [0x5400_0041, 0x34ff_ffe0, 0x370f_ffc0, 0x17ff_fffe, 0xd65f_03c0, 0xd420_7d00];
        let expected =
            [Branch(0x1008), Branch(0x1000), Branch(0x1000), Jump(Target::Address(0x1004)), Return, Trap];
        assert_eq!(aarch64_effects(&code), expected);
    }

    #[test]
    fn aarch64_finds_the_table_of_a_switch() {
        // cmp w0, 6; adrp x1, 0x2000; add x1, x1, 16; ldrb w1, [x1, w0, uxtw]; adr x0, 0x101c;
        // add x1, x0, w1, sxtb 2; br x1
        let code =
            [0x7100_181f, 0xb000_0001, 0x9100_4021, 0x3860_4821, 0x1000_0060, 0x8b21_8801, 0xd61f_0020];
        let Some(Switch(table)) = aarch64_effects(&code).pop() else { panic!("no table") };
        assert_eq!((table.address, table.entry_size, table.length), (0x2010, 1, Some(7)));
        assert_eq!([table.destination(&[2]), table.destination(&[0xff])], [0x1024, 0x1018]);
    }
}
