//! The ratios as an SVG bar chart.

use std::fmt::{self, Write};

use quick_xml::escape::escape;

use super::row::Results;

const WIDTH: f64 = 900.0;
const LABELS: f64 = 460.0;
const LINE: f64 = 22.0;

/// Bars start at 1x on a logarithmic axis, so that a loss points left and weighs as a win does.
pub fn chart(results: &Results) -> Result<String, fmt::Error> {
    let doublings = || results.rows.iter().filter_map(|row| row.ratio).map(f64::log2);
    let least = doublings().fold(-1.0, f64::min).floor().max(-16.0);
    let most = doublings().fold(1.0, f64::max).ceil().min(16.0);
    let x = |at: f64| LABELS + (at - least) / (most - least) * (WIDTH - LABELS - 60.0);
    let (mut bars, mut y) = (String::new(), 2.0 * LINE);
    for (device, rows) in results.by_device() {
        y += LINE;
        writeln!(bars, r#"<text x="10" y="{y}" font-weight="bold">{}</text>"#, escape(device))?;
        for row in rows {
            let (Some(ratio), Some(peer)) = (row.ratio, &row.peer) else { continue };
            y += LINE;
            let label = escape(format!("{}, against {}", row.title, peer.name));
            let (left, right) = (x(ratio.log2().min(0.0)), x(ratio.log2().max(0.0)));
            let colour = if ratio >= 1.0 { "#2b7bba" } else { "#d9822b" };
            writeln!(
                bars,
                r#"<text x="20" y="{y}">{label}</text><rect x="{left:.1}" y="{}" width="{:.1}" height="15" fill="{colour}"/><text x="{:.1}" y="{y}">{ratio:.2}x</text>"#,
                y - 12.0,
                right - left,
                right + 5.0,
            )?;
        }
    }
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="{LINE}" font-size="15" font-weight="bold">The engine beside its peers: further right is better</text>
"##,
        y + LINE
    );
    for doubling in least as i32..=most as i32 {
        let (at, ratio) = (x(doubling.into()), 2f64.powi(doubling));
        let colour = if doubling == 0 { "#222" } else { "#ddd" };
        writeln!(
            svg,
            r#"<path d="M{at:.1} 50V{}" stroke="{colour}"/><text x="{at:.1}" y="44" text-anchor="middle">{ratio}x</text>"#,
            y + 8.0
        )?;
    }
    Ok(svg + &bars + "</svg>\n")
}
