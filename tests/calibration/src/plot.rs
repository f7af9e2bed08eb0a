//! Predicted against measured time, on logarithmic axes.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use crate::score::Scored;

/// The powers of ten, in microseconds, that the axes span.
const DECADES: RangeInclusive<f64> = 0.3..=6.15;
const SIDE: f64 = 520.0;
const LEFT: f64 = 70.0;
const TOP: f64 = 20.0;
const COLOURS: [&str; 8] = ["#0072b2", "#e69f00", "#d55e00", "#000000", "#cc79a7", "#56b4e9", "#8c6d31", "#009e73"];
const UNKNOWN: &str = r##"fill="none" stroke="#8c959f""##;

fn along(us: f64) -> f64 {
    SIDE * ((us.log10() - DECADES.start()) / (DECADES.end() - DECADES.start())).clamp(0.0, 1.0)
}

fn point(measured: f64, predicted: f64) -> (f64, f64) {
    (LEFT + along(measured), TOP + SIDE - along(predicted))
}

/// `known` is in order of family.
pub fn draw(known: &[Scored<'_>], unknown: &[Scored<'_>]) -> Result<String, fmt::Error> {
    let (mut svg, bottom, right) = (String::new(), TOP + SIDE, LEFT + SIDE);
    let size = r#"width="620" height="590" viewBox="0 0 620 590""#;
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">"#)?;
    writeln!(svg, r##"<rect width="100%" height="100%" fill="#fff"/>"##)?;
    for (decade, label) in (1..).zip(["10 us", "100 us", "1 ms", "10 ms", "100 ms", "1 s"]) {
        let (x, y) = point(10f64.powi(decade), 10f64.powi(decade));
        writeln!(svg, r##"<path d="M{x:.1} {TOP}V{bottom}M{LEFT} {y:.1}H{right}" stroke="#e1e4e8"/>"##)?;
        writeln!(svg, r#"<text x="{x:.1}" y="{}" text-anchor="middle">{label}</text>"#, bottom + 16.0)?;
        writeln!(svg, r#"<text x="{}" y="{:.1}" text-anchor="end">{label}</text>"#, LEFT - 6.0, y + 4.0)?;
    }
    for (ratio, dashes) in [(1.0, "none"), (1.25, "3 3"), (0.75, "3 3")] {
        let ((x1, y1), (x2, y2)) = (point(4.5, 4.5 * ratio), point(8e5, 8e5 * ratio));
        writeln!(
            svg,
            r##"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="#57606a" stroke-dasharray="{dashes}"/>"##
        )?;
    }
    let centre = |(x, y): (f64, f64), turn, text| {
        format!(r#"<text transform="translate({x} {y}) rotate({turn})" text-anchor="middle">{text}</text>"#)
    };
    writeln!(svg, "{}", centre((LEFT + SIDE / 2.0, bottom + 38.0), 0, "measured on silicon"))?;
    writeln!(svg, "{}", centre((16.0, TOP + SIDE / 2.0), -90, "estimated; the dashed lines are 25% off"))?;

    let families = known.chunk_by(|a, b| a.row.family == b.row.family).zip(COLOURS.iter().cycle());
    let series = families.map(|(rows, colour)| (rows[0].row.family.as_str(), rows, format!(r#"fill="{colour}""#)));
    for (index, (name, rows, style)) in
        series.chain([("Matmul API, stream unknown", unknown, UNKNOWN.into())]).enumerate()
    {
        let (x, y) = (LEFT + 18.0, TOP + 18.0 * (index + 1) as f64);
        writeln!(svg, r#"<text x="{}" y="{}">{name}</text>"#, x + 10.0, y + 4.0)?;
        writeln!(svg, r#"<g {style} fill-opacity="0.75"><circle cx="{x}" cy="{y}" r="3.5"/>"#)?;
        for scored in rows {
            let (x, y) = point(scored.row.us, scored.predicted_us);
            writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5"/>"#)?;
        }
        writeln!(svg, "</g>")?;
    }
    writeln!(svg, "</svg>")?;
    Ok(svg)
}
