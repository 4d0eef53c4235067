//! Places on a spherical Earth. Angles are degrees, latitude first, and lengths are metres.

use std::f64::consts::PI;

use tappet_events::Value;

use super::Argument;
use super::builtin::{Arguments, Builtin, Check, Outcome, boolean, checked, float, float_of, int, items_of};
use crate::arithmetic::float_modulo;

/// The mean radius.
const EARTH_METRES: f64 = 6_371_008.8;
/// A cell's number is its row times this, plus its column. Cells of a metre still fit in 53 bits.
const ROW_STRIDE: i64 = 100_000_000;

const LATITUDE: Check = |degrees| latitude(float_of(degrees)).map(drop);
const SIZE: Check = |metres| Grid::new(float_of(metres)).map(drop);

pub const ALL: &[Builtin] = &[
    checked("distance", distance, &[(0, LATITUDE), (2, LATITUDE)]),
    checked("cell", cell, &[(2, SIZE)]),
    checked("cell_center", cell_center, &[(1, SIZE)]),
    checked("inside", inside, &[(2, |polygon| corners(polygon).map(drop))]),
];

fn latitude(degrees: f64) -> Result<f64, String> {
    if (-90.0..=90.0).contains(&degrees) {
        Ok(degrees)
    } else {
        Err(format!("a latitude is from -90 to 90, not {degrees:?}: latitude comes before longitude"))
    }
}

fn longitude(degrees: f64) -> Result<f64, String> {
    if (-360.0..=360.0).contains(&degrees) {
        Ok(degrees)
    } else {
        Err(format!("a longitude is from -360 to 360, not {degrees:?}"))
    }
}

/// The haversine formula, which stays accurate over short distances.
fn distance<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let (from, to) = (latitude(a.float(0))?.to_radians(), latitude(a.float(2))?.to_radians());
    let across = (longitude(a.float(3))? - longitude(a.float(1))?).to_radians();
    let (north, east) = (libm::sin((to - from) / 2.0), libm::sin(across / 2.0));
    let haversine = north * north + libm::cos(from) * libm::cos(to) * east * east;
    float(2.0 * EARTH_METRES * libm::asin(libm::sqrt(haversine.min(1.0))))
}

/// Rows of equal height from the south pole, each cut into as many columns as keeps its cells near square.
struct Grid {
    metres: f64,
    rows: i64,
}

impl Grid {
    fn new(metres: f64) -> Result<Grid, String> {
        if metres.is_finite() && metres >= 1.0 {
            Ok(Grid { metres, rows: (libm::round(PI * EARTH_METRES / metres) as i64).max(1) })
        } else {
            Err(format!("a cell is at least 1 metre wide, not {metres:?}"))
        }
    }

    fn middle_latitude(&self, row: i64) -> f64 {
        (row as f64 + 0.5) * 180.0 / self.rows as f64 - 90.0
    }

    fn columns(&self, row: i64) -> i64 {
        let around = 2.0 * PI * EARTH_METRES * libm::cos(self.middle_latitude(row).to_radians());
        (libm::round(around / self.metres) as i64).max(1)
    }
}

fn cell<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let grid = Grid::new(a.float(2))?;
    let part = |share: f64, count: i64| ((share * count as f64) as i64).min(count - 1);
    let row = part((latitude(a.float(0))? + 90.0) / 180.0, grid.rows);
    let column = part(float_modulo(longitude(a.float(1))? + 180.0, 360.0) / 360.0, grid.columns(row));
    int(row * ROW_STRIDE + column)
}

fn cell_center<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let (cell, grid) = (a.int(0), Grid::new(a.float(1))?);
    let (row, column) = (cell / ROW_STRIDE, cell % ROW_STRIDE);
    if cell < 0 || row >= grid.rows || column >= grid.columns(row) {
        return Err(format!("{cell} is not a cell of {:?} metres", grid.metres));
    }
    let east = (column as f64 + 0.5) * 360.0 / grid.columns(row) as f64 - 180.0;
    Ok(Argument::Value(Value::Record(vec![Value::Float(grid.middle_latitude(row)), Value::Float(east)])))
}

fn corners(polygon: &Value) -> Result<Vec<(f64, f64)>, String> {
    let corners = items_of(polygon);
    if corners.len() < 3 {
        return Err(format!("a polygon has at least 3 corners, not {}", corners.len()));
    }
    let corner = |corner: &Value| match corner {
        Value::Record(fields) => Ok((latitude(float_of(&fields[0]))?, longitude(float_of(&fields[1]))?)),
        other => unreachable!("{other:?} is declared as a record"),
    };
    corners.iter().map(corner).collect()
}

/// Counts the edges that a ray to the east crosses.
fn inside<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let (north, east, corners) = (latitude(a.float(0))?, longitude(a.float(1))?, corners(a.value(2))?);
    let holds = |east: f64| {
        let edges = corners.iter().zip(corners.iter().cycle().skip(1));
        let crossed = edges.filter(|&(one, other)| {
            // Taking the southern end first makes neighbours agree on the edge that they share.
            let (low, high) = if one.0 < other.0 { (one, other) } else { (other, one) };
            (low.0..high.0).contains(&north) && east < low.1 + (north - low.0) / (high.0 - low.0) * (high.1 - low.1)
        });
        crossed.count() % 2 == 1
    };
    // A polygon that crosses the 180th meridian is written with longitudes beyond it.
    boolean([east, east + 360.0, east - 360.0].into_iter().any(holds))
}
