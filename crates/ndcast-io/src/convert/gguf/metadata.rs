//! A file's typed metadata, to and from the settings that describe a model.

use std::borrow::Cow;

use ndcast_formats::{Array, Metadata, Text, Value};
use ndcast_model::gguf::{Setting, Settings};

use crate::error::{Error, Result};

pub(super) type Typed = Vec<(String, Value)>;

pub(super) fn from_settings(settings: Settings<'_>) -> Typed {
    let text = |text: Cow<'_, str>| Text::from(text.into_owned());
    let value = |setting| match setting {
        Setting::Count(count) => Value::U32(count),
        Setting::Real(real) => Value::F32(real),
        Setting::Flag(flag) => Value::Bool(flag),
        Setting::Text(own) => Value::Text(text(own)),
        Setting::Integers(all) => Value::Array(Array::I32(all)),
        Setting::Reals(all) => Value::Array(Array::F32(all)),
        Setting::Flags(all) => Value::Array(Array::Bool(all)),
        Setting::Texts(all) => Value::Array(Array::Text(all.into_iter().map(text).collect())),
    };
    settings.0.into_iter().map(|(key, setting)| (key, value(setting))).collect()
}

/// The keys that are wanted, and whose values are of a kind that describes a model.
pub(super) fn to_settings(
    metadata: &[(String, Value)],
    is_wanted: impl Fn(&str) -> bool,
) -> Settings<'_> {
    fn setting(value: &Value) -> Option<Setting<'_>> {
        Some(match value {
            Value::Bool(flag) => Setting::Flag(*flag),
            Value::Text(text) => Setting::Text(String::from_utf8_lossy(text.as_bytes())),
            Value::Array(Array::F32(all)) => Setting::Reals(all.clone()),
            Value::Array(Array::Bool(all)) => Setting::Flags(all.clone()),
            Value::Array(Array::I32(all)) => Setting::Integers(all.clone()),
            Value::Array(Array::Text(all)) => Setting::Texts(
                all.iter().map(|it| it.as_str().map(Cow::Borrowed)).collect::<Option<_>>()?,
            ),
            Value::Array(all) => Setting::Integers(
                all.values().map(|it| it.as_u64()?.try_into().ok()).collect::<Option<_>>()?,
            ),
            Value::F32(_) | Value::F64(_) => Setting::Real(value.as_f64()? as f32),
            _ => Setting::Count(value.as_u64()?.try_into().ok()?),
        })
    }

    Settings(
        metadata
            .iter()
            .filter(|(key, _)| is_wanted(key))
            .filter_map(|(key, value)| Some((key.clone(), setting(value)?)))
            .collect(),
    )
}

pub(super) fn set(metadata: &mut Typed, key: &str, value: Value) {
    match metadata.iter_mut().find(|(other, _)| other == key) {
        Some((_, old)) => *old = value,
        None => metadata.push((key.to_owned(), value)),
    }
}

/// A key that is there already keeps its type, and a new one is text.
pub(super) fn set_as_asked(metadata: &mut Typed, asked: &Metadata) -> Result<()> {
    for (key, text) in asked {
        macro_rules! parsed {
            ($($variant:ident)*) => {
                match metadata.iter().find(|(other, _)| other == key).map(|(_, old)| old) {
                    None | Some(Value::Text(_)) => Some(Value::Text(text.as_str().into())),
                    $(Some(Value::$variant(_)) => text.trim().parse().ok().map(Value::$variant),)*
                    Some(_) => None,
                }
            };
        }
        let value = parsed!(U8 I8 U16 I16 U32 I32 U64 I64 F32 F64 Bool);
        set(
            metadata,
            key,
            value.ok_or_else(|| {
                Error::options(format_args!("{text:?} is not of the type that {key:?} has"))
            })?,
        );
    }
    Ok(())
}
