//! What each expression reads and writes.

use super::Lowerer;
use super::memory::Location;
use super::value::Value;
use crate::graph::Target;
use crate::ir::{Class, Constant, Expr, Op, Operator, Type};
use crate::pointers::Extent;

impl Lowerer<'_> {
    pub(super) fn value(&mut self, expression: &Expr) -> Value {
        let ty = expression.ty;
        match &expression.op {
            Op::Constant(constant) => Value { constant: constant.clone(), ..Value::default() },
            Op::Text(text) => {
                let place = self.pointers.blob();
                self.files.literals.insert(place, text.clone());
                Value {
                    constant: Some(Constant::Text(text.clone())),
                    ..Value::pointing(self.pointers.address(place))
                }
            }
            Op::Function(symbol) => Value::pointing(self.function_address(*symbol)),
            Op::Var(_) | Op::Deref(_) | Op::Member(..) | Op::Part(..) | Op::Temporary(_) => {
                let location = self.locate(expression);
                match ty.class {
                    Class::Array | Class::Function => self.address_value(location),
                    _ => self.load(&location, ty),
                }
            }
            Op::AddressOf(operand) => {
                let location = self.locate(operand);
                self.address_value(location)
            }
            Op::Assign(pair, update) => self.assign(&pair[0], &pair[1], *update),
            Op::Binary(pair, operator) => {
                let left = self.value(&pair[0]);
                let right = match operator {
                    Operator::ShortCircuit => self.guarded(&left, &pair[1..]).remove(0),
                    Operator::Hidden if ty.class == Class::Integer => {
                        self.guarded(&left, &pair[1..]).remove(0)
                    }
                    _ => self.value(&pair[1]),
                };
                self.operate([(left, pair[0].ty), (right, pair[1].ty)], *operator, ty)
            }
            Op::Convert(operands) => {
                let values: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect();
                let mut value = self.merge(&values);
                let from_address = operands.last().is_some_and(|operand| operand.ty.is_address());
                if ty.class == Class::Float {
                    value.pointer = None;
                } else if let Some(pointer) = value.pointer.filter(|_| from_address != ty.is_address()) {
                    // Arithmetic on the number may lead anywhere in the object.
                    value.pointer = Some(self.pointers.widen(pointer));
                    self.note_displacement(&value);
                }
                value
            }
            Op::Choose(parts) => {
                let condition = self.value(&parts[0]);
                let mut values = self.guarded(&condition, &parts[1..]);
                values.push(Value::of(condition.inputs, None));
                self.merge(&values)
            }
            Op::Call(callee, arguments, stub) => self.call(callee, arguments, *stub, ty),
            Op::List(_) => {
                let location = self.temporary(expression);
                self.load(&location, ty)
            }
            Op::NextArgument(list) => {
                let list = self.argument_list(list);
                let cursor = self.load(&list, Type::POINTER);
                self.store(&list, Type::POINTER, &cursor);
                let address = cursor.pointer.unwrap_or_else(|| self.pointers.pointer());
                self.load(&Location { inputs: cursor.inputs, ..Location::at(address, false) }, ty)
            }
            Op::Jumble(items) => {
                let before = self.at;
                (self.at.conditional, self.at.certain) = (true, false);
                let last = items.iter().map(|item| self.value(item)).last();
                self.at = before;
                last.unwrap_or_default()
            }
            Op::Required(operand) => {
                let value = self.value(operand);
                let inputs = self.merge([&value]).inputs;
                self.require(inputs);
                Value::default()
            }
            Op::Intrinsic(name, operands) => {
                let values: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect();
                self.intrinsic(name, &values)
            }
        }
    }

    fn address_value(&mut self, location: Location) -> Value {
        let address = self.address_of(&location);
        Value::of(location.inputs, Some(address))
    }

    /// A `va_list` is an array on some machines and a struct on others.
    pub(super) fn argument_list(&mut self, list: &Expr) -> Location {
        if list.is_lvalue() && !list.ty.is_address() {
            let location = self.locate(list);
            return Location {
                inputs: location.inputs.clone(),
                ..Location::at(self.address_of(&location), false)
            };
        }
        let value = self.value(list);
        self.pointee(value)
    }

    fn pointee(&mut self, value: Value) -> Location {
        let address = value.pointer.unwrap_or_else(|| self.pointers.pointer());
        Location { inputs: value.inputs, ..Location::at(address, false) }
    }

    fn locate(&mut self, expression: &Expr) -> Location {
        match &expression.op {
            Op::Var(id) => self.locate_variable(*id),
            Op::Deref(pointer) => {
                let value = self.value(pointer);
                self.pointee(value)
            }
            Op::Member(base, field) => {
                let base = self.locate(base);
                let address = self.address_of(&base);
                Location {
                    target: Target::Through(self.pointers.field(address, *field), Extent::ITEM),
                    ..base
                }
            }
            Op::Part(whole, index) => {
                let mut whole = self.locate(whole);
                for index in index {
                    whole.inputs.extend(self.value(index).inputs);
                }
                Location { target: Target::Through(self.address_of(&whole), Extent::ITEM), ..whole }
            }
            Op::Temporary(list) => self.temporary(list),
            _ => self.temporary(expression),
        }
    }

    fn temporary(&mut self, value: &Expr) -> Location {
        let place = self.pointers.object();
        let location = Location::at(self.pointers.address(place), true);
        self.initialise(&location, value.ty, value);
        // The object exists, and is filled in, only where the statement runs.
        Location { inputs: vec![self.site().runs], ..location }
    }

    fn initialise(&mut self, location: &Location, ty: Type, value: &Expr) -> Value {
        let Op::List(items) = &value.op else {
            let value = self.value(value);
            self.store(location, ty, &value);
            return value;
        };
        let whole = if ty.is_scalar() { ty } else { Type { class: Class::Other, ..ty } };
        let is_struct =
            |(_, item): &(_, Expr)| matches!(item.ty.class, Class::Record(_)) && item.ty == items[0].1.ty;
        let has_whole_elements = ty.class == Class::Array && items.iter().all(is_struct);
        // Whatever is not named becomes zero.
        self.store(location, whole, &Value::default());
        for (field, item) in items {
            if let Some(field) = *field {
                let address = self.address_of(location);
                let inner = Location::at(self.pointers.field(address, field), location.local);
                self.initialise(&inner, self.program.fields[field.index()].ty, item);
            } else if has_whole_elements {
                self.initialise(location, item.ty, item);
            } else {
                let value = self.value(item);
                self.store(location, whole, &value);
            }
        }
        Value::default()
    }

    fn assign(&mut self, target: &Expr, source: &Expr, update: Option<Operator>) -> Value {
        let location = self.locate(target);
        let Some(operator) = update else {
            let value = self.initialise(&location, target.ty, source);
            self.note_constant(target, &value);
            return value;
        };
        let (old, operand) = (self.load(&location, target.ty), self.value(source));
        let value = self.operate([(old, target.ty), (operand, source.ty)], operator, target.ty);
        self.store(&location, target.ty, &value);
        value
    }

    /// A local that only its initialiser sets is as good as that value.
    pub(super) fn note_constant(&mut self, target: &Expr, value: &Value) {
        if let (Op::Var(id), Some(constant)) = (&target.op, &value.constant) {
            let var = &self.program.vars[id.index()];
            if var.is_private() && !var.assigned && var.ty.size >= 4 {
                let place = self.variable(*id);
                self.constants.insert(place, constant.clone());
            }
        }
    }

    /// Evaluates what a condition may skip. If skipping makes a difference, the condition must be right.
    fn guarded(&mut self, condition: &Value, parts: &[Expr]) -> Vec<Value> {
        let (before, hazards) = (self.at, self.hazards);
        (self.at.conditional, self.at.certain) = (true, false);
        let values = parts.iter().map(|part| self.value(part)).collect();
        self.at = before;
        if self.hazards != hazards {
            self.require(condition.inputs.iter().copied());
        }
        values
    }

    fn operate(&mut self, operands: [(Value, Type); 2], operator: Operator, ty: Type) -> Value {
        let [(mut left, left_type), (mut right, right_type)] = operands;
        if operator == Operator::Comma {
            return right;
        }
        if matches!(operator, Operator::Divide | Operator::Hidden) && ty.class == Class::Integer {
            // Dividing by zero traps.
            self.require(right.inputs.iter().copied());
        }
        if left_type.is_address() && right_type.is_address() && ty.size == 8 {
            self.note_displacement(&left);
            self.note_displacement(&right);
        }
        let stays = right.integer() == Some(0);
        for (value, from) in [(&mut left, left_type), (&mut right, right_type)] {
            value.pointer = match value.pointer {
                Some(pointer) if ty.is_address() && from.is_address() && !stays => {
                    Some(self.pointers.shift(pointer))
                }
                pointer if ty.class != Class::Float && ty.is_address() == from.is_address() => pointer,
                _ => None,
            };
        }
        self.merge([&left, &right])
    }
}
