//! Diagrams as SVG. The `layout` crate places the shapes and routes the arrows.

use layout::core::base::Orientation;
use layout::core::color::Color;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::{LineStyleKind, StyleAttr};
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::diagram::Diagram;

/// The most shapes and arrows in one diagram. Past this, laying out is slow and the picture is unreadable.
const PARTS_MAX: usize = 200;
/// With more arrows, the search for fewer crossings can take many seconds.
const UNTANGLED_ARROWS_MAX: usize = 70;
const CHAR_WIDTH: f64 = 7.9;
const LINE_HEIGHT: f64 = 17.0;
const MARGIN: f64 = 20.0;
/// The layout takes a character to be as wide as the font is high, so it is told of a smaller font.
const LAYOUT_FONT_SIZE: usize = 9;

const OPENING: &str = r##"<defs><marker id="head" markerWidth="9" markerHeight="7" refX="9" refY="3.5" orient="auto-start-reverse"><path d="M0 0L9 3.5L0 7z" fill="#444"/></marker></defs>
<rect width="100%" height="100%" fill="#fff"/>
"##;

/// One picture, with the diagrams below each other.
pub fn write(diagrams: &[Diagram]) -> Result<String, String> {
    let (mut body, mut width, mut height) = (String::new(), 0f64, MARGIN);
    for diagram in diagrams {
        let canvas = lay_out(diagram)?;
        let title = escaped(&diagram.title);
        body +=
            &format!("<text x=\"{MARGIN}\" y=\"{:.0}\" font-weight=\"bold\">{title}</text>\n", height + LINE_HEIGHT);
        height += 2.0 * LINE_HEIGHT;
        let (x, y) = (MARGIN - canvas.least.x, height - canvas.least.y);
        body += &format!("<g transform=\"translate({x:.0} {y:.0})\" text-anchor=\"middle\">\n");
        body += &format!("{}{}</g>\n", canvas.lines, canvas.texts);
        let size = canvas.most.sub(canvas.least);
        width = width.max(size.x.max(text_size(&diagram.title).x) + 2.0 * MARGIN);
        height += size.y + MARGIN;
    }
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"monospace\" font-size=\"13\">\n{OPENING}{body}</svg>\n"
    ))
}

fn lay_out(diagram: &Diagram) -> Result<Canvas, String> {
    let parts = diagram.shapes.len() + diagram.arrows.len();
    if parts > PARTS_MAX {
        let title = &diagram.title;
        return Err(format!(
            "`{title}` has {parts} shapes and arrows, and the limit for SVG is {PARTS_MAX}; use `--output-format dot`"
        ));
    }
    if diagram.shapes.is_empty() {
        return Ok(Canvas::new(Point::zero(), Point::zero()));
    }
    let look = |fill: u32, rounded| {
        StyleAttr::new(Color::new(0), 1, Some(Color::new(fill << 8 | 0xff)), rounded, LAYOUT_FONT_SIZE)
    };
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    graph.dag.set_validate(false);
    let mut handles = Vec::new();
    for shape in &diagram.shapes {
        let text = shape.lines.join("\n");
        let (look, size) = (look(shape.kind.fill(), if shape.kind.is_rounded() { 12 } else { 0 }), text_size(&text));
        // An element's orientation is that of its own parts, which run across the graph's.
        let element =
            Element::create(ShapeKind::Box(text), look, Orientation::LeftToRight, size.add(Point::new(24.0, 16.0)));
        handles.push(graph.add_node(element));
    }
    for arrow in &diagram.arrows {
        let line_style = if arrow.is_dashed { LineStyleKind::Dashed } else { LineStyleKind::Normal };
        let drawn = Arrow { text: arrow.lines.join("\n"), line_style, look: look(0, 0), ..Arrow::default() };
        graph.add_edge(drawn, handles[arrow.from], handles[arrow.to]);
    }
    let mut canvas = Canvas::new(Point::splat(f64::MAX), Point::splat(f64::MIN));
    graph.do_it(false, diagram.arrows.len() > UNTANGLED_ARROWS_MAX, false, &mut canvas);
    Ok(canvas)
}

fn text_size(text: &str) -> Point {
    let widest = text.lines().map(|line| line.chars().count()).max().unwrap_or(0);
    Point::new(widest as f64 * CHAR_WIDTH, text.lines().count() as f64 * LINE_HEIGHT)
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// One diagram's elements and their bounds. The crate's own writer makes only whole documents.
struct Canvas {
    lines: String,
    /// These go on top.
    texts: String,
    least: Point,
    most: Point,
}

impl Canvas {
    fn new(least: Point, most: Point) -> Canvas {
        Canvas { lines: String::new(), texts: String::new(), least, most }
    }

    fn cover(&mut self, corner: Point, size: Point) {
        self.least = Point::new(self.least.x.min(corner.x), self.least.y.min(corner.y));
        self.most = Point::new(self.most.x.max(corner.x + size.x), self.most.y.max(corner.y + size.y));
    }
}

impl RenderBackend for Canvas {
    fn draw_rect(&mut self, corner: Point, size: Point, look: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {
        self.cover(corner, size);
        // Its last two digits are the opacity, which older viewers cannot read.
        let fill = look.fill_color.unwrap_or(Color::new(u32::MAX)).to_web_color();
        self.lines += &format!(
            "<rect x=\"{:.0}\" y=\"{:.0}\" width=\"{:.0}\" height=\"{:.0}\" rx=\"{}\" fill=\"{fill:.7}\" stroke=\"#444\"/>\n",
            corner.x, corner.y, size.x, size.y, look.rounded
        );
    }

    fn draw_text(&mut self, centre: Point, text: &str, _: &StyleAttr) {
        let size = text_size(text);
        let corner = centre.sub(size.scale(0.5));
        self.cover(corner, size);
        for (index, line) in text.lines().enumerate() {
            let baseline = corner.y + (index as f64 + 0.75) * LINE_HEIGHT;
            self.texts += &format!("<text x=\"{:.0}\" y=\"{baseline:.0}\">{}</text>\n", centre.x, escaped(line));
        }
    }

    /// `path` is the start with its control point, and then each further point after its control point.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        dashed: bool,
        heads: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let mut curve = String::new();
        for (index, &(first, second)) in path.iter().enumerate() {
            let [before, between] = match index {
                0 => ["M", " C"],
                1 => [" ", " "],
                _ => [" S", " "],
            };
            curve += &format!("{before}{:.0},{:.0}{between}{:.0},{:.0}", first.x, first.y, second.x, second.y);
            self.cover(first, Point::zero());
            self.cover(second, Point::zero());
        }
        let options = [
            (dashed, " stroke-dasharray=\"5\""),
            (heads.0, " marker-start=\"url(#head)\""),
            (heads.1, " marker-end=\"url(#head)\""),
        ];
        let options: String = options.into_iter().filter_map(|(wanted, option)| wanted.then_some(option)).collect();
        self.lines += &format!("<path d=\"{curve}\" fill=\"none\" stroke=\"#444\"{options}/>\n");
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {
        unreachable!("every shape is a box");
    }

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {
        unreachable!("every shape is a box");
    }

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        unreachable!("every shape is a box");
    }
}
