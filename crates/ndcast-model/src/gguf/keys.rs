//! From a config to the architecture's own keys of the metadata.

use super::families::{COMMON_KEYS, Key, Layers};
use super::settings::{Setting, Settings};
use super::transformer::Transformer;
use crate::error::Result;

/// How many rotary frequencies go by time, by height and by width, unless a config says.
const ROPE_SECTIONS: [i32; 3] = [11, 11, 10];

impl Transformer {
    /// The metadata that describes it to llama.cpp, but for its tokenizer's. `notes` gets whatever
    /// that says otherwise than the config.
    ///
    /// # Errors
    /// If llama.cpp would run the model otherwise than the config says.
    pub fn settings(&self, notes: &mut Vec<String>) -> Result<Settings<'static>> {
        let mut own = Settings::default();
        self.add_rope(&mut own, notes)?;
        self.sizes()?.0.into_iter().for_each(|(key, value)| own.set(key, value));
        match self.family.layers {
            Layers::Full => self.fit_window(&mut own, notes)?,
            Layers::Periodic(usual) if self.period()? != usual => {
                own.set("attention.sliding_window_pattern", Setting::count(self.period()?));
            }
            Layers::Hybrid => self.add_hybrid_layers(&mut own)?,
            _ => {}
        }

        let architecture = self.architecture();
        let mut settings = Settings::default();
        settings.set("general.architecture", Setting::text(architecture));
        settings.set("general.type", Setting::text("model"));
        settings
            .0
            .extend(own.0.into_iter().map(|(key, value)| (format!("{architecture}.{key}"), value)));
        Ok(settings)
    }

    /// The architecture's own keys that are sizes and constants of the config.
    pub(super) fn sizes(&self) -> Result<Settings<'static>> {
        let mut own = Settings::default();
        for key in COMMON_KEYS.iter().chain(self.family.keys.iter().copied().flatten()) {
            let (name, value) = match *key {
                Key::OptionalReal(name, from) if self.get(from).is_null() => {
                    (name, Setting::Real(0.0))
                }
                Key::Count(name, from) => (name, Setting::count(self.count(from)?)),
                Key::Real(name, from) | Key::OptionalReal(name, from) => {
                    (name, Setting::Real(self.real(from)? as f32))
                }
            };
            if own.get(name).is_some_and(|other| *other != value) {
                return Err(
                    self.differs(format_args!("two settings differ that are both its {name}"))
                );
            }
            own.set(name, value);
        }
        match self.family.layers {
            Layers::Listed => self.add_listed_layers(&mut own)?,
            Layers::Hybrid => {
                own.set("ssm.inner_size", Setting::count(self.size("linear_values", 0)?));
            }
            _ => {}
        }
        Ok(own)
    }

    /// llama.cpp has no sliding window for the type. Within the window, that changes nothing.
    fn fit_window(&self, own: &mut Settings<'_>, notes: &mut Vec<String>) -> Result<()> {
        let has_window = match self.family.model_type {
            "mistral" | "mixtral" | "phi3" => true,
            _ => {
                self.flag("use_sliding_window")
                    && self
                        .get("layer_types")
                        .as_array()
                        .is_none_or(|all| all.iter().any(|it| it != "full_attention"))
            }
        };
        let context = self.count("max_position_embeddings")?;
        if let Some(window) =
            self.count("sliding_window").ok().filter(|&window| has_window && window < context)
        {
            own.set("context_length", Setting::count(window));
            notes.push(format!(
                "llama.cpp has no sliding window for this type, so the context length is the window's {window}, and not {context}"
            ));
        }
        Ok(())
    }

    /// Of how many layers the last has full attention.
    fn period(&self) -> Result<usize> {
        let period = self
            .is_full
            .iter()
            .position(|&is_full| is_full)
            .map_or(self.is_full.len() + 1, |at| at + 1);
        if !(1..).zip(&self.is_full).all(|(number, &is_full)| is_full == (number % period == 0)) {
            return Err(self.differs("its layer_types do not repeat"));
        }
        Ok(period)
    }

    fn add_listed_layers(&self, own: &mut Settings<'_>) -> Result<()> {
        for (key, size) in [("feed_forward_length", "ff"), ("attention.head_count_kv", "key_heads")]
        {
            let sizes = (0..self.is_full.len())
                .map(|layer| Ok(self.size(size, layer)? as i32))
                .collect::<Result<Vec<_>>>()?;
            let is_even = sizes.iter().all(|&size| size == sizes[0]);
            own.set(
                key,
                if is_even { Setting::count(sizes[0] as usize) } else { Setting::Integers(sizes) },
            );
        }
        for key in ["attention.key_length", "attention.value_length", "rope.dimension_count"] {
            own.set(key, Setting::count(self.count("full_head_dim")?));
            own.set(format!("{key}_swa"), Setting::count(self.count("head_dim")?));
        }
        own.set(
            "attention.sliding_window_pattern",
            Setting::Flags(self.is_full.iter().map(|is_full| !is_full).collect()),
        );
        own.set(
            "attention.shared_kv_layers",
            Setting::count(self.count("num_kv_shared_layers").unwrap_or(0)),
        );
        own.set(
            "embedding_length_per_layer_input",
            Setting::count(self.size("input", 0).unwrap_or(0)),
        );
        if self.flag("enable_moe_block") {
            own.set("expert_count", Setting::count(self.size("experts", 0)?));
            own.set("expert_used_count", Setting::count(self.count("num_experts_per_tok")?));
            own.set("expert_feed_forward_length", Setting::count(self.size("expert_ff", 0)?));
        }
        Ok(())
    }

    fn add_hybrid_layers(&self, own: &mut Settings<'_>) -> Result<()> {
        own.set("full_attention_interval", Setting::count(self.period()?));
        // Text has one position in all three, so any sections serve that leave out no frequency.
        let stated =
            serde_json::from_value(self.rope_parameters(true)["mrope_section"].clone()).ok();
        let covers = |&[time, height, width]: &[i32; 3]| {
            time >= height && height >= width && width > 0 && width >= time - 1
        };
        let sections = stated.filter(covers).unwrap_or(ROPE_SECTIONS);
        own.set("rope.dimension_sections", Setting::Integers([&sections[..], &[0]].concat()));
        Ok(())
    }
}
