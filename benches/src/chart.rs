//! The README's chart: our rate beside the fastest rival's, for each pair.

use ndcast::DType;

use crate::casts::{name, named};
use crate::race::Scores;
use crate::report::figure;

const LEFT: f64 = 130.0;
const LONGEST: f64 = 500.0;
const TOP: usize = 56;
const PITCH: usize = 26;

pub(crate) fn draw(results: &[((DType, DType), Scores)]) -> String {
    let rival = |scores: &Scores| scores.best_rival().map_or(0.0, |rival| rival.rate);
    let fastest =
        results.iter().map(|(_, scores)| scores.ours().max(rival(scores))).fold(0.0, f64::max);
    let mut rows = String::new();
    for (i, (pair, scores)) in results.iter().enumerate() {
        let y = TOP + PITCH * i;
        rows += &format!(
            "<text x='{}' y='{}' text-anchor='end' font-size='12'>{}</text>\n",
            LEFT - 8.0,
            y + 14,
            name(*pair)
        );
        let bars = [
            (y, "#1f6feb", scores.ours(), figure(scores.ours())),
            (y + 11, "#afb8c1", rival(scores), named(scores.best_rival())),
        ];
        for (y, colour, rate, label) in bars {
            let width = LONGEST * rate / fastest;
            rows += &format!(
                "<rect x='{LEFT}' y='{y}' width='{width:.1}' height='10' fill='{colour}'/>"
            );
            rows += &format!("<text x='{:.1}' y='{}'>{label}</text>\n", LEFT + width + 4.0, y + 9);
        }
    }
    let height = TOP + PITCH * results.len() + 8;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{height}' font-family='sans-serif' font-size='10' fill='#1f2328'>
<rect width='100%' height='100%' fill='white'/>
<text x='12' y='22' font-size='14' font-weight='bold'>Billions of elements a second, one thread, 128 Ki elements</text>
<text x='12' y='42' font-size='12'>Blue: ndcast. Grey: the fastest rival for each cast.</text>
{rows}</svg>
"
    )
}
