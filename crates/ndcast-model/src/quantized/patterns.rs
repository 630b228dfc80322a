//! The Python patterns by which a config gives settings to modules.

use std::cell::OnceCell;
use std::collections::HashMap;

use fancy_regex::Regex;

/// Patterns in order of precedence, each matched from the start of a name, as by `re.match`.
///
/// A config may have a pattern for each of thousands of modules. Nearly all such patterns only spell
/// out a name, so they are looked up, and only the others are tried one by one.
#[derive(Default)]
pub(crate) struct Patterns {
    /// The position of each plain pattern, by its text with a dot for each wildcard.
    plain: HashMap<Form, HashMap<Vec<u8>, usize>>,
    others: Vec<(usize, String, OnceCell<Option<Regex>>)>,
}

/// What plain patterns have in common if one look-up serves them all.
#[derive(PartialEq, Eq, Hash)]
struct Form {
    len: usize,
    wildcards: Vec<usize>,
    starts_anywhere: bool,
    ends_the_name: bool,
}

impl Patterns {
    pub(crate) fn new<'p>(patterns: impl Iterator<Item = &'p str>) -> Self {
        let mut all = Self::default();
        for (position, pattern) in patterns.enumerate() {
            match parse_plain(pattern) {
                Some((form, text)) => {
                    _ = all.plain.entry(form).or_default().entry(text).or_insert(position);
                }
                None => all.others.push((position, pattern.to_owned(), OnceCell::new())),
            }
        }
        all
    }

    /// The position of the first pattern that matches, or why that cannot be told.
    pub(crate) fn first_match(&self, name: &str) -> Result<Option<usize>, String> {
        let plain = self.plain.iter().flat_map(|(form, texts)| {
            form.candidates(name.as_bytes()).filter_map(|text| texts.get(&text).copied())
        });
        let plain = plain.min();
        for (position, pattern, regex) in &self.others {
            if plain.is_some_and(|plain| plain < *position) {
                break;
            }
            let regex = regex.get_or_init(|| Regex::new(&format!("^(?:{pattern})")).ok());
            match regex.as_ref().and_then(|regex| regex.is_match(name).ok()) {
                Some(true) => return Ok(Some(*position)),
                Some(false) => {}
                None => return Err(format!("the config's pattern {pattern:?} cannot be matched")),
            }
        }
        Ok(plain)
    }
}

impl Form {
    /// Each part of `name` that a pattern of this form may match, with a dot for each wildcard.
    fn candidates(&self, name: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let count = (name.len() + 1).saturating_sub(self.len);
        let first = if self.ends_the_name { count.saturating_sub(1) } else { 0 };
        let end = if self.starts_anywhere { count } else { count.min(1) };
        (first..end).map(move |start| {
            let mut text = name[start..][..self.len].to_vec();
            self.wildcards.iter().for_each(|&at| text[at] = b'.');
            text
        })
    }
}

/// Takes apart a pattern such as `.*layers\.3.mlp$`.
fn parse_plain(pattern: &str) -> Option<(Form, Vec<u8>)> {
    let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
    let body = pattern.strip_prefix(".*");
    let (starts_anywhere, body) = (body.is_some(), body.unwrap_or(pattern));
    let open_end = body.strip_suffix(".*").or(body.strip_suffix(".*$"));
    let ends_the_name = open_end.is_none() && body.ends_with('$');
    let mut bytes = open_end.or(body.strip_suffix('$')).unwrap_or(body).bytes();

    let (mut text, mut wildcards) = (Vec::new(), Vec::new());
    while let Some(byte) = bytes.next() {
        wildcards.extend((byte == b'.').then_some(text.len()));
        text.push(match byte {
            b'\\' => bytes.next().filter(|&escaped| escaped == b'.')?,
            _ => Some(byte).filter(|it| it.is_ascii_alphanumeric() || b"._".contains(it))?,
        });
    }
    Some((Form { len: text.len(), wildcards, starts_anywhere, ends_the_name }, text))
}

#[test]
fn a_look_up_finds_what_the_regex_would() {
    let patterns = [r"a\.1$", "a.1", r".*\.b$", ".*1.b.*", "^b", r"a\.*", "", ".*", r"(?!a).*c"];
    for pattern in patterns {
        let regex = Regex::new(&format!("^(?:{pattern})")).unwrap();
        for name in ["", "a", "a.1", "a_1", "a.10", "a.1.b", "b.a.1", "x.1_b.c", "a.c"] {
            let found = Patterns::new([pattern].into_iter()).first_match(name).unwrap();
            assert_eq!(found.is_some(), regex.is_match(name).unwrap(), "{pattern} {name}");
        }
    }
}
