//! The instructions of x86-64.

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, OpAccess, OpKind, Register,
};

use super::{Effect, Instruction, JumpTable, Target};

pub fn decode(address: u64, code: &[u8]) -> impl Iterator<Item = Instruction> {
    let (mut factory, mut registers) = (InstructionInfoFactory::new(), Registers::default());
    let describe = move |instruction: iced_x86::Instruction| {
        let target = match instruction.near_branch_target() {
            0 if instruction.is_ip_rel_memory_operand() => Target::Slot(instruction.ip_rel_memory_address()),
            0 => Target::Unknown,
            address => Target::Address(address),
        };
        let writes = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead);
        let effect = match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => Effect::Call(target),
            FlowControl::UnconditionalBranch => Effect::Jump(target),
            FlowControl::IndirectBranch => {
                registers.table_of(&instruction).map_or(Effect::Jump(target), Effect::Switch)
            }
            FlowControl::ConditionalBranch => Effect::Branch(instruction.near_branch_target()),
            FlowControl::Return => Effect::Return,
            FlowControl::Exception | FlowControl::Interrupt => Effect::Trap,
            FlowControl::Next | FlowControl::XbeginXabortXend => {
                let stores =
                    factory.info(&instruction).used_memory().iter().any(|memory| writes(memory.access()));
                if stores { Effect::Store } else { Effect::Compute }
            }
        };
        registers.follow(&instruction);
        Instruction { start: instruction.ip(), end: instruction.next_ip(), effect }
    };
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().map(describe)
}

/// What the instructions so far have put in the general registers, in the order of their addresses.
#[derive(Default)]
struct Registers {
    /// The last address that each was given. Compilers load a table's address before the loop around its
    /// `switch`, and other paths may lie between, so other writes do not clear it.
    addresses: [Option<u64>; 16],
    /// The table whose destination each holds.
    destinations: [Option<JumpTable>; 16],
}

impl Registers {
    fn follow(&mut self, instruction: &iced_x86::Instruction) {
        let Some(written) = number(instruction.op0_register()) else { return };
        self.destinations[written] = match instruction.code() {
            Code::Lea_r64_m if instruction.is_ip_rel_memory_operand() => {
                self.addresses[written] = Some(instruction.ip_rel_memory_address());
                None
            }
            // Position-independent code adds a table's entry to the table's address.
            Code::Add_rm64_r64 | Code::Add_r64_rm64 => number(instruction.op1_register())
                .and_then(|added| self.addresses[added].or(self.addresses[written]))
                .map(|address| table(address, 4, address)),
            Code::Mov_r64_rm64 => table_of_addresses(instruction),
            _ => None,
        };
    }

    fn table_of(&self, jump: &iced_x86::Instruction) -> Option<JumpTable> {
        match jump.op0_kind() {
            OpKind::Register => self.destinations[number(jump.op0_register())?],
            _ => table_of_addresses(jump),
        }
    }
}

fn number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}

/// The table of an operand `[table + 8 * index]`, which only code at a fixed address has.
fn table_of_addresses(instruction: &iced_x86::Instruction) -> Option<JumpTable> {
    let is_indexed = instruction.memory_base() == Register::None && instruction.memory_index_scale() == 8;
    is_indexed.then(|| table(instruction.memory_displacement64(), 8, 0))
}

fn table(address: u64, entry_size: u8, base: u64) -> JumpTable {
    JumpTable { address, entry_size, is_signed: true, shift: 0, base, length: None }
}
