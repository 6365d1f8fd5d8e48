//! Calls: direct, through pointers, and back from libraries.

use super::callees::{Callee, IndirectCall};
use super::library::Call;
use super::value::Value;
use super::{Context, Lowerer, NOWHERE, UNKNOWN};
use crate::graph::{OUTSIDE, Role};
use crate::ir::{Class, Expr, FunctionId, Op, StubId, SymbolId, Type};
use crate::pointers::{Place, Ptr};

impl Lowerer<'_> {
    pub(super) fn function_address(&mut self, symbol: SymbolId) -> Ptr {
        let place = *self.functions.entry(symbol).or_insert_with(|| self.pointers.blob());
        self.function_at.insert(place, symbol);
        self.pointers.address(place)
    }

    pub(super) fn call(
        &mut self,
        callee: &Expr,
        arguments: &[Expr],
        stub: Option<StubId>,
        ty: Type,
    ) -> Value {
        let Op::Function(id) = callee.op else {
            let target = self.value(callee);
            let values: Vec<_> = arguments.iter().map(|argument| self.value(argument)).collect();
            self.require(target.inputs);
            return self.call_through(target.pointer, values);
        };
        let symbol = &self.program.symbols[id.index()];
        if let Some(operation) =
            symbol.name.strip_prefix("__builtin_").and_then(|name| name.split_once("va_"))
        {
            return self.handle_argument_list(operation.1, arguments);
        }
        let values: Vec<_> = arguments.iter().map(|argument| self.value(argument)).collect();
        let mut results: Vec<_> =
            symbol.definitions.iter().map(|&body| self.call_function(body, &values)).collect();
        let mut result = match results.len() {
            0 => self.call_library(id, &values, stub),
            1 => results.remove(0),
            _ => self.merge(&results),
        };
        if ty.class == Class::Float {
            result.pointer = None;
        }
        result
    }

    fn handle_argument_list(&mut self, operation: &str, arguments: &[Expr]) -> Value {
        let value = match (operation, arguments) {
            ("start", [_, ..]) => {
                Value::pointing(self.pointers.address(self.variadic[&self.site().instance]))
            }
            ("copy", [_, source]) => {
                let source = self.argument_list(source);
                self.load(&source, Type::POINTER)
            }
            _ => return Value::default(),
        };
        let list = self.argument_list(&arguments[0]);
        self.store(&list, Type::POINTER, &value);
        Value::default()
    }

    fn call_library(&mut self, id: SymbolId, values: &[Value], stub: Option<StubId>) -> Value {
        let symbol = &self.program.symbols[id.index()];
        let arguments =
            values.iter().map(|value| Value { constant: value.constant.clone(), ..self.merge([value]) });
        let call = Call { name: &symbol.name, symbol: Some(symbol), arguments: arguments.collect(), stub };
        self.library(&call)
    }

    pub(super) fn call_function(&mut self, function: FunctionId, arguments: &[Value]) -> Value {
        let callee = match self.copied[function.index()] {
            true => self.instantiate(function, Some(arguments)),
            false => self.shared_instance(function),
        };
        self.enter(&callee, arguments)
    }

    fn shared_instance(&mut self, function: FunctionId) -> Callee {
        self.shared.get(&function).cloned().unwrap_or_else(|| self.instantiate(function, None))
    }

    fn enter(&mut self, callee: &Callee, arguments: &[Value]) -> Value {
        let instance = &self.graph.instances[callee.instance.index()];
        let running = instance.running;
        let demanded = instance.demanded;
        let runs = self.site().runs;
        self.graph.calls.push((self.at.site, callee.instance));
        self.require([running]);
        let call = self.effect(Role::Plain, []);
        self.graph.needs(demanded, [call]);
        let named = arguments.len().min(callee.parameters.len() - 1);
        let rest = self.merge(&arguments[named..]);
        let bindings = arguments[..named]
            .iter()
            .zip(&callee.parameters)
            .chain([&rest].into_iter().zip(callee.parameters.last()));
        for (argument, slot) in bindings {
            for (value, &(needed, pointer)) in
                self.spread(argument, slot.leaves.len()).into_iter().zip(&slot.leaves)
            {
                if !value.inputs.is_empty() {
                    let passed = self.graph.gate(self.at.site, [needed, runs]);
                    self.graph.needs(passed, value.inputs);
                }
                if let Some(value) = value.pointer {
                    self.pointers.copy(value, pointer);
                }
            }
        }
        callee.result.value()
    }

    /// The targets are bound once the pointers are solved.
    pub(super) fn call_through(&mut self, target: Option<Ptr>, arguments: Vec<Value>) -> Value {
        self.hazards += 1;
        let result = (self.join([]), self.pointers.pointer());
        let site = self.at.site;
        self.indirect.extend(target.map(|target| IndirectCall {
            site,
            target,
            arguments,
            result,
            bound: <_>::default(),
        }));
        Value::of(vec![result.0], Some(result.1))
    }

    /// Unknown code may call any function that it gets hold of, with anything that it has.
    pub(super) fn call_escaped_functions(&mut self) {
        let most = self.program.functions.iter().map(|function| function.parameters.len()).max().unwrap_or(0);
        let unknown = Value::pointing(self.state(UNKNOWN));
        let result = self.call_through(Some(self.escaped), vec![unknown; most + 1]);
        self.require(result.inputs);
        if let Some(pointer) = result.pointer {
            self.escape(pointer);
        }
    }

    /// Returns whether there were new targets.
    pub(super) fn bind_indirect_calls(&mut self) -> bool {
        let unknown = self.state_place(UNKNOWN);
        let mut changed = false;
        for index in 0..self.indirect.len() {
            let call = &mut self.indirect[index];
            let (site, (needed, pointer)) = (call.site, call.result);
            let is_code =
                |place: &Place| self.function_at.contains_key(place) || *place == unknown && site != OUTSIDE;
            let targets = self.pointers.targets(call.target).iter().copied().filter(is_code);
            let fresh: Vec<Place> = targets.filter(|&place| call.bound.insert(place)).collect();
            for place in fresh {
                changed = true;
                self.at = Context { site, ..NOWHERE };
                let results = self.call_target(place, &self.indirect[index].arguments.clone());
                let result = self.merge(&results);
                self.graph.needs(needed, result.inputs);
                if let Some(result) = result.pointer {
                    self.pointers.copy(result, pointer);
                }
            }
        }
        self.at = NOWHERE;
        changed
    }

    fn call_target(&mut self, place: Place, arguments: &[Value]) -> Vec<Value> {
        let Some(&id) = self.function_at.get(&place) else {
            let arguments = vec![self.merge(arguments)];
            return vec![self.unknown(&Call {
                name: "a function pointer",
                symbol: None,
                arguments,
                stub: None,
            })];
        };
        let definitions = &self.program.symbols[id.index()].definitions;
        if definitions.is_empty() {
            return vec![self.call_library(id, arguments, None)];
        }
        let call = |&function: &FunctionId| {
            let callee = self.shared_instance(function);
            self.enter(&callee, arguments)
        };
        definitions.iter().map(call).collect()
    }
}
