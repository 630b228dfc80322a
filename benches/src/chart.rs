//! Bar charts, as SVG.

use crate::results::Measured;

pub(crate) const OURS: &str = "#1f6feb";
pub(crate) const ALSO_OURS: &str = "#54aeff";
pub(crate) const OTHER: &str = "#afb8c1";

const WIDTH: f64 = 760.0;
/// Room for the text after the longest bar.
const RIGHT: f64 = 150.0;

pub(crate) struct Bar {
    pub(crate) colour: &'static str,
    pub(crate) value: f64,
    pub(crate) text: String,
}

/// Groups of bars on one scale, each with a label.
pub(crate) struct Panel {
    title: String,
    caption: String,
    groups: Vec<(String, Vec<Bar>)>,
    is_logarithmic: bool,
}

impl Panel {
    pub(crate) fn new(
        measured: Measured<'_>,
        title: &str,
        caption: &str,
        groups: impl Iterator<Item = (String, Vec<Bar>)>,
    ) -> Self {
        Self {
            title: title.into(),
            caption: format!("{caption} CPU: {}.", measured.short_cpu()),
            groups: groups.map(|(label, bars)| (label.replace('`', ""), bars)).collect(),
            is_logarithmic: false,
        }
    }

    /// For ratios: bars start at 1, and those of losses point left.
    pub(crate) fn logarithmic(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// Draws it below `y`, with its bars right of `left`. Gives the `y` at which it ends.
    fn draw(&self, svg: &mut String, left: f64, mut y: usize) -> usize {
        *svg += &text(12.0, y + 22, " font-size='14' font-weight='bold'", &self.title);
        *svg += &text(12.0, y + 40, " font-size='12'", &self.caption);
        y += 54;
        let length = |bar: &Bar| if self.is_logarithmic { bar.value.ln() } else { bar.value };
        let lengths = self.groups.iter().flat_map(|it| &it.1).map(length);
        let [low, high] = [f64::min, f64::max].map(|pick| lengths.clone().fold(0.0, pick));
        let place = |length: f64| left + (WIDTH - RIGHT - left) * (length - low) / (high - low);
        for (label, bars) in &self.groups {
            let middle = y + 11 * bars.len() / 2 + 3;
            *svg += &text(left - 8.0, middle, " text-anchor='end' font-size='12'", label);
            for bar in bars {
                let (start, end) = (place(length(bar).min(0.0)), place(length(bar).max(0.0)));
                *svg += &format!(
                    "<rect x='{start:.1}' y='{y}' width='{:.1}' height='10' fill='{}'/>",
                    end - start,
                    bar.colour
                );
                *svg += &text(end + 4.0, y + 9, "", &bar.text);
                y += 11;
            }
            y += 5;
        }
        y + 6
    }
}

fn text(x: f64, y: usize, attributes: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x:.1}' y='{y}'{attributes}>{words}</text>\n")
}

/// The panels, one above another.
pub(crate) fn draw(panels: &[Panel]) -> String {
    let labels = panels.iter().flat_map(|panel| &panel.groups).map(|it| it.0.chars().count());
    let (left, mut body) = (30.0 + 6.5 * labels.max().unwrap_or(0) as f64, String::new());
    let height = panels.iter().fold(0, |y, panel| panel.draw(&mut body, left, y));
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' font-family='sans-serif' font-size='10' fill='#1f2328'>
<rect width='100%' height='100%' fill='white'/>
{body}</svg>
"
    )
}
