//! The pictures of the page, as SVG.

use std::fmt::Write;

use maud::{Markup, html};
use oclemu_profile::{Buffer, Timeline};
use oclemu_report::{counted, grouped};

/// The shades of a heat map, beside that of the untouched.
const SHADES: u64 = 6;

pub fn heat_maps(buffers: &[Buffer]) -> Markup {
    html! {
        div.maps {
            @for buffer in buffers.iter().filter(|buffer| buffer.untouched < buffer.size) {
                figure {
                    figcaption {
                        b { (buffer.label()) }
                        span.quiet { " in cells of " (counted(buffer.heat.bin_size, "byte")) ", row by row" }
                    }
                    (heat_map(buffer, "read", &buffer.heat.reads))
                    (heat_map(buffer, "written", &buffer.heat.writes))
                }
            }
        }
    }
}

fn heat_map(buffer: &Buffer, verb: &str, bins: &[u64]) -> Markup {
    let (size, bin_size) = (buffer.size, buffer.heat.bin_size);
    // The last bin may be short.
    let times: Vec<_> = (0..)
        .zip(bins)
        .map(|(bin, &bytes)| bytes as f64 / bin_size.min(size - bin * bin_size) as f64)
        .collect();
    let most = times.iter().copied().fold(0.0, f64::max);
    let shades: Vec<_> = times.iter().map(|it| (it / most * SHADES as f64).ceil() as u64).collect();
    let width = bins.len().isqrt().next_power_of_two();
    let most_text = format!("{most:.2}");
    let most_text = most_text.trim_end_matches('0').trim_end_matches('.');
    html! {
        @if most > 0.0 {
            div.map.(verb) {
                svg viewBox={ "0 0 " (width) " " (bins.len().div_ceil(width)) } role="img" {
                    title { "Where " (buffer.label()) " was " (verb) }
                    @for shade in 0..=SHADES {
                        path.{ "shade-" (shade) } d=(cells(&shades, shade, width)) {}
                    }
                }
                div.legend {
                    (verb) " 0 "
                    svg viewBox={ "0 0 " (SHADES + 1) " 1" } {
                        @for shade in 0..=SHADES {
                            rect.{ "shade-" (shade) } x=(shade) width="1" height="1" {}
                        }
                    }
                    " " (most_text) "\u{d7}"
                }
            }
        }
    }
}

/// The outline of the cells that have one shade.
fn cells(shades: &[u64], shade: u64, width: usize) -> String {
    let mut path = String::new();
    for (y, row) in shades.chunks(width).enumerate() {
        let mut x = 0;
        for run in row.chunk_by(PartialEq::eq) {
            if run[0] == shade {
                _ = write!(path, "M{x} {y}h{0}v1h-{0}z", run.len());
            }
            x += run.len();
        }
    }
    path
}

pub fn timeline(memory: &Timeline) -> Markup {
    const HEIGHT: f64 = 100.0;
    let height = |bytes| HEIGHT * bytes as f64 / memory.peak.bytes.max(1) as f64;
    let (peak, last) = (memory.peak, memory.last);
    html! {
        h2 { "Live memory objects" }
        p.quiet {
            "At the peak, " (counted(peak.bytes, "byte")) " in " (counted(peak.objects, "object"))
            ". At exit, " (counted(last.bytes, "byte")) " in " (counted(last.objects, "object"))
            ". From left to right, " (grouped(last.step)) " creations and releases."
        }
        svg.timeline viewBox={ "0 0 " (memory.samples.len()) " " (HEIGHT) } preserveAspectRatio="none" {
            @for (x, sample) in memory.samples.iter().enumerate() {
                @let height = height(sample.bytes);
                rect.peak[*sample == peak] x=(x) y=(HEIGHT - height) width="1" height=(height) {
                    title {
                        (counted(sample.bytes, "byte")) " in " (counted(sample.objects, "object"))
                        ", after " (counted(sample.launches, "launch"))
                    }
                }
            }
        }
    }
}
