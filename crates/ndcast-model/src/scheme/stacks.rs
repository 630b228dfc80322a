//! Experts that are stored as one stack, and how it comes apart.

use crate::role::split;

/// The names of a layer's two stacks, and of the matrices of one expert in each.
const STACKS: [(&str, &[&str]); 2] =
    [("gate_up_proj", &["gate_proj", "up_proj"]), ("down_proj", &["down_proj"])];

/// One of the two tensors that hold all of a layer's experts.
#[derive(Clone, Copy, Debug)]
pub struct Stack<'s> {
    /// The module of the experts.
    module: &'s str,
    /// The matrices of one expert, which are joined along their outputs.
    pub matrices: &'static [&'static str],
    /// Whether those are stored as inputs by outputs.
    pub is_by_input: bool,
}

impl<'s> Stack<'s> {
    /// The stack that a tensor is, if it is one. `shape_of` gives any tensor's extents.
    pub fn of<'e>(name: &'s str, shape_of: impl Fn(&str) -> Option<&'e [usize]>) -> Option<Self> {
        let (module, leaf) = split(name);
        let &(_, matrices) =
            STACKS.iter().find(|it| it.0 == leaf && split(module).1 == "experts")?;
        let [Some(&[count, a, b]), Some(&[same, c, d])] =
            STACKS.map(|(leaf, _)| shape_of(&format!("{module}.{leaf}")))
        else {
            return None;
        };
        let is_by_input = (a, Some(b)) == (d, c.checked_mul(2));
        let fits = count == same && (is_by_input || (Some(a), b) == (d.checked_mul(2), c));
        (fits && ![count, a, b].contains(&0)).then_some(Self { module, matrices, is_by_input })
    }

    /// The name of one of an expert's matrices.
    pub fn name_of(self, expert: usize, matrix: &str) -> String {
        format!("{}.{expert}.{matrix}.weight", self.module)
    }
}

/// Where an expert's matrix belongs: its stack's name, its place among that stack's matrices, and how
/// many of those an expert has.
pub fn place_in_stack(name: &str) -> Option<(String, usize, usize)> {
    let (expert, matrix) = split(name.strip_suffix(".weight")?);
    let (module, number) = split(expert);
    let number: usize = number.parse().ok().filter(|_| split(module).1 == "experts")?;
    STACKS.iter().find_map(|(leaf, matrices)| {
        let at = matrices.iter().position(|&it| it == matrix)?;
        let place = number.checked_mul(matrices.len())?.checked_add(at)?;
        Some((format!("{module}.{leaf}"), place, matrices.len()))
    })
}
