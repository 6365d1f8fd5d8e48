//! What each pointer may point to: inclusion constraints, solved with a worklist.
//!
//! A *place* is an object or a field in it. The elements of an array are one place. An object that
//! is used as two different structs collapses into one place, which makes casts and unions safe.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Class, Field, FieldId, RecordId, ids};

ids!(Ptr, Place);

/// Keeps the sets, and the rules that they spawn, within about 400 MB.
const MOST_FACTS: usize = 7_000_000;

/// How far an access goes from its address.
#[derive(Clone, Copy)]
pub enum Extent {
    Bytes(u64),
    /// Not known, but within the array that it starts in.
    Array,
    Object,
}

impl Extent {
    /// One element, or a string.
    pub const ITEM: Self = Self::Bytes(1);
}

#[derive(Clone, Copy)]
enum Rule {
    Copy(Ptr),
    Load(Ptr, Extent),
    Store(Ptr, Extent),
    Field(Ptr, FieldId),
    /// Arithmetic, which leaves a field unless that is an array.
    Shift(Ptr),
    /// Anywhere in the object.
    Widen(Ptr),
}

#[derive(Default)]
struct Set {
    places: Vec<Place>,
    /// How many of them the rules have seen.
    done: usize,
    rules: Vec<Rule>,
}

struct Storage {
    root: Place,
    parent: Option<(Place, FieldId)>,
    /// The struct that it has been used as.
    view: Option<RecordId>,
    collapsed: bool,
    /// For an object, all its fields, at any depth.
    parts: Vec<Place>,
    /// The pointers written to exactly this place, and those that a read of it may see.
    stored: Ptr,
    seen: Ptr,
    address: Option<Ptr>,
}

pub struct Pointers<'p> {
    fields: &'p [Field],
    sets: Vec<Set>,
    places: Vec<Storage>,
    children: FxHashMap<(Place, FieldId), Place>,
    facts: FxHashSet<(Ptr, Place)>,
    copies: FxHashSet<(Ptr, Ptr)>,
    pending: Vec<Ptr>,
}

impl<'p> Pointers<'p> {
    pub fn new(fields: &'p [Field]) -> Self {
        let (children, facts, copies) = Default::default();
        Self { fields, sets: Vec::new(), places: Vec::new(), children, facts, copies, pending: Vec::new() }
    }

    pub fn pointer(&mut self) -> Ptr {
        self.sets.push(Set::default());
        Ptr::new(self.sets.len() - 1)
    }

    pub fn object(&mut self) -> Place {
        let root = Place::new(self.places.len());
        let stored = self.pointer();
        let seen = self.pointer();
        let parts = Vec::new();
        self.places.push(Storage {
            root,
            parent: None,
            view: None,
            collapsed: false,
            parts,
            stored,
            seen,
            address: None,
        });
        self.copy(stored, seen);
        root
    }

    /// An object without fields.
    pub fn blob(&mut self) -> Place {
        let place = self.object();
        self.places[place.index()].collapsed = true;
        place
    }

    pub fn address(&mut self, place: Place) -> Ptr {
        self.places[place.index()].address.unwrap_or_else(|| {
            let address = self.pointer();
            self.add(address, place);
            *self.places[place.index()].address.insert(address)
        })
    }

    pub fn stored(&self, place: Place) -> Ptr {
        self.places[place.index()].stored
    }

    pub fn seen(&self, place: Place) -> Ptr {
        self.places[place.index()].seen
    }

    pub fn copy(&mut self, from: Ptr, to: Ptr) {
        if from != to && self.copies.insert((from, to)) {
            self.rule(from, Rule::Copy(to));
        }
    }

    pub fn load(&mut self, address: Ptr, extent: Extent) -> Ptr {
        self.derive(address, |to| Rule::Load(to, extent))
    }

    pub fn store(&mut self, address: Ptr, extent: Extent, value: Ptr) {
        self.rule(address, Rule::Store(value, extent));
    }

    pub fn field(&mut self, address: Ptr, field: FieldId) -> Ptr {
        self.derive(address, |to| Rule::Field(to, field))
    }

    pub fn shift(&mut self, address: Ptr) -> Ptr {
        self.derive(address, Rule::Shift)
    }

    pub fn widen(&mut self, address: Ptr) -> Ptr {
        self.derive(address, Rule::Widen)
    }

    fn derive(&mut self, from: Ptr, rule: impl FnOnce(Ptr) -> Rule) -> Ptr {
        let to = self.pointer();
        self.rule(from, rule(to));
        to
    }

    fn rule(&mut self, on: Ptr, rule: Rule) {
        self.sets[on.index()].rules.push(rule);
        for index in 0..self.sets[on.index()].done {
            self.apply(rule, self.sets[on.index()].places[index]);
        }
    }

    fn add(&mut self, pointer: Ptr, place: Place) {
        if self.facts.insert((pointer, place)) {
            let set = &mut self.sets[pointer.index()];
            if set.done == set.places.len() {
                self.pending.push(pointer);
            }
            set.places.push(place);
        }
    }

    /// False if the sets grow past their limit.
    pub fn solve(&mut self) -> bool {
        while let Some(pointer) = self.pending.pop() {
            while let Some(&place) = self.targets(pointer).get(self.sets[pointer.index()].done) {
                self.sets[pointer.index()].done += 1;
                for index in 0..self.sets[pointer.index()].rules.len() {
                    self.apply(self.sets[pointer.index()].rules[index], place);
                }
                if self.facts.len() + self.copies.len() > MOST_FACTS {
                    return false;
                }
            }
        }
        true
    }

    fn apply(&mut self, rule: Rule, place: Place) {
        match rule {
            Rule::Copy(to) => self.add(to, place),
            Rule::Load(to, extent) => self.copy(self.seen(self.touched(place, extent)), to),
            Rule::Store(value, extent) => self.copy(value, self.stored(self.touched(place, extent))),
            Rule::Field(to, field) => {
                let child = self.child(place, field);
                self.add(to, child);
            }
            Rule::Shift(to) => self.add(to, self.touched(place, Extent::Array)),
            Rule::Widen(to) => self.add(to, self.root(place)),
        }
    }

    fn child(&mut self, place: Place, field: FieldId) -> Place {
        let (root, record) = (self.root(place), self.fields[field.index()].record);
        let storage = &mut self.places[place.index()];
        let view = if place == root { Some(*storage.view.get_or_insert(record)) } else { storage.view };
        if view != Some(record) && !std::mem::replace(&mut self.places[root.index()].collapsed, true) {
            for part in self.places[root.index()].parts.clone() {
                self.copy(self.stored(part), self.stored(root));
            }
        }
        if self.places[root.index()].collapsed {
            return root;
        }
        if let Some(&known) = self.children.get(&(place, field)) {
            return known;
        }
        let child = self.object();
        let storage = &mut self.places[child.index()];
        storage.root = root;
        storage.parent = Some((place, field));
        storage.view = self.fields[field.index()].inner;
        for outer in self.enclosing(place).collect::<Vec<_>>() {
            self.copy(self.stored(outer), self.seen(child));
            self.copy(self.stored(child), self.seen(outer));
        }
        self.places[root.index()].parts.push(child);
        self.children.insert((place, field), child);
        child
    }

    pub fn targets(&self, pointer: Ptr) -> &[Place] {
        &self.sets[pointer.index()].places
    }

    pub fn place_count(&self) -> usize {
        self.places.len()
    }

    pub fn root(&self, place: Place) -> Place {
        self.places[place.index()].root
    }

    /// The place that covers an access which starts in `place`.
    pub fn touched(&self, place: Place, extent: Extent) -> Place {
        let Storage { root, parent, .. } = self.places[place.index()];
        let fits = parent.is_some_and(|(_, field)| {
            let ty = self.fields[field.index()].ty;
            match extent {
                Extent::Bytes(bytes) => bytes <= u64::from(ty.size),
                Extent::Array => ty.class == Class::Array,
                Extent::Object => false,
            }
        });
        if fits && !self.places[root.index()].collapsed { place } else { root }
    }

    fn enclosing(&self, place: Place) -> impl Iterator<Item = Place> {
        std::iter::successors(Some(place), |inner| self.places[inner.index()].parent.map(|(outer, _)| outer))
    }

    /// The places that share bytes with one, itself included.
    pub fn overlapping(&self, place: Place) -> impl Iterator<Item = Place> {
        let is_inside = move |&part: &Place| self.enclosing(part).skip(1).any(|outer| outer == place);
        let parts = self.places[self.root(place).index()].parts.iter().copied();
        self.enclosing(place).chain(parts.filter(is_inside))
    }
}
