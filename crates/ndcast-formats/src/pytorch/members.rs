//! What a container or an object holds, and under which keys.

use std::collections::HashSet;

use crate::pickle::{Id, Object, Value, Values};

/// How a member is reached from what holds it.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Position(usize),
    /// A dict's key or an attribute's name, and its position among the others.
    Value(Id, usize),
    /// The member is the content of its holder, and adds nothing to a name.
    None,
}

/// The members of one value.
#[derive(Default)]
pub(super) struct Members {
    pub(super) all: Vec<(Key, Id)>,
    /// The work that finding them took, in values looked at.
    pub(super) cost: u64,
    /// Whether they are those of a `torch.nn.Module`.
    pub(super) is_module: bool,
}

impl Members {
    pub(super) fn of(values: &Values, id: Id) -> Self {
        let mut members = Self::default();
        match &values[id] {
            Value::Sequence(items) => members.add_items(items),
            Value::Dict(_) => members.add_pairs(pairs(values, id)),
            Value::Object(object) => members.add_object(values, id, object),
            _ => {}
        }
        members
    }

    fn add_items(&mut self, items: &[Id]) {
        self.cost += items.len() as u64;
        self.all.extend(items.iter().enumerate().map(|(at, &item)| (Key::Position(at), item)));
    }

    fn add_pairs(&mut self, pairs: impl Iterator<Item = (Id, Id)>) {
        let before = self.all.len();
        self.all.extend(pairs.enumerate().map(|(at, (key, value))| (Key::Value(key, at), value)));
        self.cost += (self.all.len() - before) as u64;
    }

    fn add_object(&mut self, values: &Values, id: Id, object: &Object) {
        self.is_module = object.state.is_some_and(|state| self.add_module(values, state));
        if self.is_module {
            return;
        }
        let arguments = values.sequence(object.arguments).unwrap_or_default();
        match (values.global(object.callee).unwrap_or_default(), arguments) {
            // Its state is `_metadata`, which is no item.
            (("collections", "OrderedDict"), _) => return self.add_pairs(pairs(values, id)),
            (
                ("builtins" | "__builtin__" | "collections" | "torch.jit._pickle", _),
                &[content, ..],
            ) if object.items.is_empty() && object.pairs.is_empty() => {
                self.all.push((Key::None, content));
            }
            (("copyreg" | "copy_reg", "_reconstructor"), &[_class, _base, content]) => {
                self.all.push((Key::None, content));
            }
            _ => self.add_items(arguments),
        }
        self.add_items(&object.items);
        self.add_pairs(object.pairs.iter().copied());
        if let Some(state) = object.state {
            self.add_state(values, object, state);
        }
    }

    fn add_state(&mut self, values: &Values, object: &Object, state: Id) {
        let is_dict = |id: Id| matches!(values[id], Value::Dict(_));
        let dicts = match values.sequence(state) {
            // A class with `__slots__` has those in a second dict.
            Some(&[own, slots]) if is_dict(slots) && is_dict(own) => vec![own, slots],
            Some(&[own, slots]) if is_dict(slots) && matches!(values[own], Value::None) => {
                vec![slots]
            }
            _ if is_dict(state) => vec![state],
            _ => return self.all.push((Key::None, state)),
        };
        // A dict whose items are also its attributes has each only once.
        let named = |&(key, value): &(Id, Id)| (values.text(key), value);
        let items: HashSet<_> = object.pairs.iter().map(named).collect();
        for dict in dicts {
            self.cost += pairs(values, dict).count() as u64;
            self.add_pairs(pairs(values, dict).filter(|pair| !items.contains(&named(pair))));
        }
    }

    /// Adds what `state_dict()` would give, if `state` is that of a `torch.nn.Module`.
    fn add_module(&mut self, values: &Values, state: Id) -> bool {
        let names = ["_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"];
        let mut attributes = [None; 4];
        for (key, value) in pairs(values, state) {
            self.cost += 1;
            if let Some(at) = names.iter().position(|&name| values.text(key) == Some(name)) {
                attributes[at] = Some(value);
            }
        }
        let [Some(parameters), Some(buffers), Some(modules), unsaved] = attributes else {
            return false;
        };
        // Below protocol 4, a set is a call with a list.
        let unsaved = unsaved.map(|set| match values.call(set) {
            Some((_, "set", &[list])) => list,
            _ => set,
        });
        let unsaved = unsaved.and_then(|list| values.sequence(list)).unwrap_or_default();
        self.cost += (unsaved.len() + pairs(values, buffers).count()) as u64;
        let unsaved: HashSet<_> = unsaved.iter().map(|&name| values.text(name)).collect();
        self.add_pairs(pairs(values, parameters));
        self.add_pairs(
            pairs(values, buffers).filter(|&(key, _)| !unsaved.contains(&values.text(key))),
        );
        self.add_pairs(pairs(values, modules));
        true
    }
}

/// The keys and values of a dict, or of an object that was filled as one is.
pub(super) fn pairs(values: &Values, id: Id) -> impl Iterator<Item = (Id, Id)> {
    let set = match &values[id] {
        Value::Dict(pairs) => &pairs[..],
        Value::Object(object) => &object.pairs,
        _ => &[],
    };
    // Python 2 gives an `OrderedDict` its items as a list of pairs.
    let given = match values.call(id) {
        Some(("collections", "OrderedDict", &[list])) => values.sequence(list).unwrap_or_default(),
        _ => &[],
    };
    let pair = |&item: &Id| match values.sequence(item) {
        Some(&[key, value]) => (key, value),
        _ => (item, item),
    };
    given.iter().map(pair).chain(set.iter().copied())
}
