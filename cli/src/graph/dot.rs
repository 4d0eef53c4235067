//! Diagrams in Graphviz's DOT.

use super::diagram::Diagram;

/// One graph, with a cluster for each diagram.
pub fn write(diagrams: &[Diagram]) -> String {
    let mut lines = vec![
        "digraph program {".to_owned(),
        "  graph [fontname=\"sans-serif\" color=\"#bbbbbb\"]".to_owned(),
        "  node [fontname=\"sans-serif\" shape=box]".to_owned(),
        "  edge [fontname=\"sans-serif\"]".to_owned(),
    ];
    for (number, diagram) in diagrams.iter().enumerate() {
        lines.push(format!("  subgraph cluster_{number} {{"));
        lines.push(format!("    label={}", quoted(std::slice::from_ref(&diagram.title))));
        for (index, shape) in diagram.shapes.iter().enumerate() {
            let (label, fill) = (quoted(&shape.lines), shape.kind.fill());
            let style = if shape.kind.is_rounded() { "filled,rounded" } else { "filled" };
            lines.push(format!("    n{number}_{index} [label={label} style=\"{style}\" fillcolor=\"#{fill:06x}\"]"));
        }
        for arrow in &diagram.arrows {
            let (label, style) = (quoted(&arrow.lines), if arrow.is_dashed { " style=dashed" } else { "" });
            lines.push(format!("    n{number}_{} -> n{number}_{} [label={label}{style}]", arrow.from, arrow.to));
        }
        lines.push("  }".to_owned());
    }
    lines.join("\n") + "\n}\n"
}

/// Graphviz reads backslash escapes in a label, and HTML entities too.
fn quoted(lines: &[String]) -> String {
    let escaped = lines.iter().map(|line| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"));
    format!("\"{}\"", escaped.collect::<Vec<_>>().join("\\n"))
}
