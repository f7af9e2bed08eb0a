//! The timeline as one self-contained picture: every pipe of the first block, then the cube of every core.

use std::io::{self, Write};

use super::{Core, CoreKind, Pipe, Profile, describe, pipes};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 190.0;
const PLOT: f64 = WIDTH - LEFT - 30.0;
const TOP: f64 = 64.0;
const LANE: f64 = 22.0;
const THIN_LANE: f64 = 5.0;
/// Spans closer than this many pixels are drawn as one, shaded by how much of it is busy.
const FINEST: f64 = 1.5;

/// A stretch of a lane in pixels, and how many of them are busy.
struct Bar {
    start: f64,
    end: f64,
    busy: f64,
}

impl Profile {
    /// Draws the timeline as an SVG file that needs no script, font or style sheet.
    ///
    /// It shows no instruction unless [`ProfileOptions::timeline`](super::ProfileOptions::timeline) was set.
    pub fn write_svg(&self, mut out: impl Write) -> io::Result<()> {
        let first = |kind| self.cores(kind).next().map(|time| time.core());
        let detailed = pipes().filter(|&(_, pipe)| pipe != Pipe::S);
        let lanes: Vec<_> = detailed.filter_map(|(kind, pipe)| Some((first(kind)?, pipe))).collect();
        let cubes = self.estimate.soc().cube_cores();
        let overview = TOP + LANE * lanes.len() as f64 + 10.0;
        let bottom = overview + THIN_LANE * f64::from(cubes) + 4.0;
        let (height, shown) = (bottom + 42.0, self.shown_us());

        writeln!(
            out,
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#24292f">"##
        )?;
        writeln!(out, r##"<rect width="100%" height="100%" fill="#fff"/>"##)?;
        let (title, total, peak) = (escape(&self.title()), self.estimated_us(), 100.0 * self.peak_share());
        let headline = format!("{title}: an estimated {total:.1} us, {peak:.0}% of cube peak");
        writeln!(out, r#"<text x="12" y="24" font-size="14" font-weight="bold">{headline}</text>"#)?;
        writeln!(out, r#"<text x="12" y="44">{}</text>"#, escape(&self.advice()))?;

        let launch = PLOT * self.estimate.launch_us() / shown;
        writeln!(out, r##"<path d="M{LEFT} {TOP}h{launch:.1}V{bottom}H{LEFT}z" fill="#eaeef2"/>"##)?;
        let step = tick_step(shown);
        for time in (0..).map(|tick| f64::from(tick) * step).take_while(|&time| time <= shown) {
            let (x, y, digits) = (LEFT + PLOT * time / shown, bottom + 15.0, usize::from(step < 1.0));
            writeln!(out, r##"<path d="M{x:.1} {TOP}V{bottom}" stroke="#d0d7de"/>"##)?;
            writeln!(out, r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{time:.digits$}</text>"#)?;
        }
        let cut = if self.estimate.timeline_is_cut() { ", up to the timeline's limit" } else { "" };
        let (x, y) = (LEFT + PLOT / 2.0, bottom + 33.0);
        writeln!(
            out,
            r#"<text x="{x}" y="{y}" text-anchor="middle">estimated microseconds{cut}; the launch is grey</text>"#
        )?;

        for (index, &(core, pipe)) in lanes.iter().enumerate() {
            let y = TOP + LANE * index as f64;
            writeln!(out, r#"<text x="12" y="{}">{core}: {}</text>"#, y + 15.0, describe(core.kind(), pipe))?;
            self.draw_lane(&mut out, core, pipe, y + 3.0, LANE - 6.0, shown)?;
        }
        writeln!(out, r#"<text x="12" y="{}">all {cubes} cube cores: multiply</text>"#, (overview + bottom) / 2.0)?;
        for core in self.cores(CoreKind::Cube).map(|time| time.core()) {
            self.draw_lane(
                &mut out,
                core,
                Pipe::M,
                overview + THIN_LANE * f64::from(core.index()),
                THIN_LANE - 1.0,
                shown,
            )?;
        }
        writeln!(out, "</svg>")
    }

    fn shown_us(&self) -> f64 {
        let last = self.estimate.timeline().last().filter(|_| self.estimate.timeline_is_cut());
        last.map_or(self.estimated_us(), |span| span.end_us())
    }

    fn draw_lane(
        &self,
        out: &mut impl Write,
        core: Core,
        pipe: Pipe,
        y: f64,
        height: f64,
        shown: f64,
    ) -> io::Result<()> {
        let mut bars: Vec<Bar> = Vec::new();
        for span in self.estimate.timeline().iter().filter(|span| (span.core(), span.pipe()) == (core, pipe)) {
            let [start, end] = [span.start_us(), span.end_us()].map(|time| LEFT + PLOT * (time / shown).min(1.0));
            match bars.last_mut() {
                Some(bar) if start - bar.end < FINEST => (bar.end, bar.busy) = (end, bar.busy + end - start),
                _ => bars.push(Bar { start, end, busy: end - start }),
            }
        }
        write!(out, r#"<g fill="{}">"#, colour(pipe))?;
        for Bar { start, end, busy } in bars {
            let width = (end - start).max(0.3);
            let opacity = (busy / width).clamp(0.15, 1.0);
            write!(out, r#"<path d="M{start:.1} {y}h{width:.1}v{height}H{start:.1}z" opacity="{opacity:.2}"/>"#)?;
        }
        writeln!(out, "</g>")
    }
}

fn colour(pipe: Pipe) -> &'static str {
    match pipe {
        Pipe::Mte2 => "#0072b2",
        Pipe::Mte1 => "#56b4e9",
        Pipe::M => "#d55e00",
        Pipe::V => "#cc79a7",
        _ => "#009e73",
    }
}

/// 1, 2 or 5 times a power of ten, for at most ten ticks.
fn tick_step(range: f64) -> f64 {
    let decade = 10f64.powf((range / 10.0).log10().floor());
    [1.0, 2.0, 5.0].map(|factor| factor * decade).into_iter().find(|step| range / step <= 10.0).unwrap_or(10.0 * decade)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
