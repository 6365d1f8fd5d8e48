//! The instructions of AArch64, by the encodings of the Arm Architecture Reference Manual, chapter C4.

use super::{Effect, Instruction, JumpTable, Target, sign_extended};

pub fn decode(mut address: u64, code: &[u8]) -> impl Iterator<Item = Instruction> {
    let mut registers = Registers::default();
    code.as_chunks().0.iter().map(move |bytes| {
        let (word, start) = (Word(u32::from_le_bytes(*bytes)), address);
        let effect = effect(word, start, &registers);
        registers.follow(word, start);
        address = address.wrapping_add(4);
        Instruction { start, end: address, effect }
    })
}

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn is(self, mask: u32, value: u32) -> bool {
        self.0 & mask == value
    }

    fn field(self, lowest: u32, bits: u32) -> u64 {
        u64::from(self.0 >> lowest & ((1 << bits) - 1))
    }

    fn register(self, lowest: u32) -> usize {
        self.field(lowest, 5) as usize
    }
}

fn effect(word: Word, address: u64, registers: &Registers) -> Effect {
    let relative = |lowest, bits| address.wrapping_add(sign_extended(word.field(lowest, bits), bits) << 2);
    let is_load = word.is(0x0040_0000, 0x0040_0000)
        || word.is(0x3b00_0000, 0x1800_0000) // of a literal
        || word.is(0x3c80_0000, 0x3880_0000); // with sign extension
    match word.0 {
        _ if word.is(0xfc00_0000, 0x9400_0000) => Effect::Call(Target::Address(relative(0, 26))), // bl
        _ if word.is(0xfc00_0000, 0x1400_0000) => Effect::Jump(Target::Address(relative(0, 26))), // b
        _ if word.is(0xff00_0000, 0x5400_0000) => Effect::Branch(relative(5, 19)),                // b.cond
        _ if word.is(0x7e00_0000, 0x3400_0000) => Effect::Branch(relative(5, 19)),                // cbz, cbnz
        _ if word.is(0x7e00_0000, 0x3600_0000) => Effect::Branch(relative(5, 14)),                // tbz, tbnz
        // These three masks let in the forms that authenticate their pointers.
        _ if word.is(0xfeff_f000, 0xd63f_0000) => Effect::Call(Target::Unknown), // blr
        _ if word.is(0xfeff_f000, 0xd65f_0000) => Effect::Return,
        _ if word.is(0xfeff_f000, 0xd61f_0000) => match registers.values[word.register(5)] {
            Value::Destination(table) => Effect::Switch(table),
            Value::Slot(slot) => Effect::Jump(Target::Slot(slot)),
            _ => Effect::Jump(Target::Unknown),
        },
        _ if word.is(0xffe0_001f, 0xd420_0000) || word.is(0xffff_0000, 0) => Effect::Trap, // brk, udf
        _ if word.is(0x0a00_0000, 0x0800_0000) && !is_load => Effect::Store,
        _ => Effect::Compute,
    }
}

/// What the instructions so far have put in the general registers, in the order of their addresses.
#[derive(Default)]
struct Registers {
    /// The last address that each was given. Compilers load a table's address before the loop around its
    /// `switch`, and other paths may lie between, so other writes do not clear it.
    addresses: [Option<u64>; 32],
    values: [Value; 32],
    /// The last constant that something was compared with, as a `switch` does with its highest case.
    compared: Option<u32>,
}

#[derive(Clone, Copy, Default)]
enum Value {
    #[default]
    Unknown,
    /// What the loader has put at this address.
    Slot(u64),
    /// An entry of a table whose `base` and `shift` are still to come.
    Entry(JumpTable),
    Destination(JumpTable),
}

impl Registers {
    fn follow(&mut self, word: Word, address: u64) {
        let (written, operand) = (word.register(0), self.addresses[word.register(5)]);
        let offset = sign_extended(word.field(5, 19) << 2 | word.field(29, 2), 21);
        let immediate = word.field(10, 12);
        if word.is(0x9f00_0000, 0x1000_0000) {
            // adr
            self.addresses[written] = Some(address.wrapping_add(offset));
        } else if word.is(0x9f00_0000, 0x9000_0000) {
            // adrp
            self.addresses[written] = Some((address & !0xfff).wrapping_add(offset << 12));
        } else if word.is(0xffc0_0000, 0x9100_0000) && operand.is_some() {
            // add, of an address within its page
            self.addresses[written] = operand.map(|page| page.wrapping_add(immediate));
        } else if word.is(0x7fc0_001f, 0x7100_001f) {
            // cmp
            self.compared = Some(immediate as u32);
        } else if word.is(0xffc0_0000, 0xf940_0000) {
            // ldr, at a fixed offset
            let slot = operand.map(|page| Value::Slot(page.wrapping_add(immediate * 8)));
            self.values[written] = slot.unwrap_or_default();
        } else if word.is(0x3f20_0c00, 0x3820_0800) && word.field(22, 2) != 0 {
            // a load of any size, at an offset in a register
            self.values[written] = self.entry(word, operand).map_or(Value::Unknown, Value::Entry);
        } else if word.is(0xffc0_0000, 0x8b00_0000) {
            // add, of a register that is shifted or extended
            self.values[written] = self.destination(word, operand).map_or(Value::Unknown, Value::Destination);
        }
    }

    /// Any byte is a plausible entry, so a table counts only if its length is known.
    fn entry(&self, load: Word, table: Option<u64>) -> Option<JumpTable> {
        Some(JumpTable {
            address: table?,
            entry_size: 1 << load.field(30, 2),
            is_signed: load.field(23, 1) == 1,
            shift: 0,
            base: 0,
            length: Some(self.compared? + 1),
        })
    }

    fn destination(&self, add: Word, base: Option<u64>) -> Option<JumpTable> {
        let Value::Entry(table) = self.values[add.register(16)] else { return None };
        let extends_sign = add.field(21, 1) == 1 && add.field(15, 1) == 1;
        let shift = add.field(10, 3) as u8;
        Some(JumpTable { base: base?, shift, is_signed: table.is_signed || extends_sign, ..table })
    }
}
