//! Answers `numpy_shapes.py`. Each line of input is a JSON list: a shape, its order, and steps to
//! apply to its layout. Each line of output describes the result, or is `null` for a refusal.

use anyhow::{Result, bail};
use ndcast_shape::{Layout, Order, Shape, Slice};
use serde_json::{Value, from_value, json};

fn main() -> Result<()> {
    for line in std::io::stdin().lines() {
        let (shape, order, steps): (String, String, Vec<(String, Value)>) =
            serde_json::from_str(&line?)?;
        let start = Layout::contiguous(shape.parse()?, order.parse()?);
        let answer = match steps.into_iter().try_fold(start, apply) {
            Ok(layout) => describe(&layout),
            Err(error) if error.is::<ndcast_shape::Error>() => Value::Null,
            Err(error) => return Err(error),
        };
        println!("{answer}");
    }
    Ok(())
}

fn apply(layout: Layout, (name, argument): (String, Value)) -> Result<Layout> {
    let shape = |extents| anyhow::Ok(Shape::new(from_value::<Vec<usize>>(extents)?)?);
    let fresh = |shape| Layout::contiguous(shape, Order::C);
    Ok(match name.as_str() {
        "broadcast" => fresh(layout.shape().broadcast(&shape(argument)?)?),
        "matmul" => fresh(layout.shape().matmul(&shape(argument)?)?),
        "concat" => {
            let (other, axis) = from_value(argument)?;
            fresh(Shape::concat([layout.shape(), &shape(other)?], axis)?)
        }
        "broadcast_to" => layout.broadcast_to(&shape(argument)?)?,
        "reshape" => {
            let (extents, order): (Vec<isize>, String) = from_value(argument)?;
            layout.reshape(&layout.shape().reshape(&extents)?, order.parse()?)?
        }
        "slice" => {
            let (axis, start, stop, step): (_, Option<_>, Option<_>, _) = from_value(argument)?;
            let slice = Slice::new().step(step);
            let slice = start.map_or(slice, |start| slice.start(start));
            layout.slice(axis, stop.map_or(slice, |stop| slice.stop(stop)))?
        }
        "select" => {
            let (axis, index) = from_value(argument)?;
            layout.select(axis, index)?
        }
        "permute" => layout.permute(&from_value::<Vec<isize>>(argument)?)?,
        "flip" => layout.flip(from_value(argument)?)?,
        "squeeze" => layout.squeeze(from_value(argument)?)?,
        "unsqueeze" => layout.unsqueeze(from_value(argument)?)?,
        _ => bail!("no step is named {name}"),
    })
}

fn describe(layout: &Layout) -> Value {
    json!({
        "shape": layout.shape().to_string(),
        "positions": Vec::from_iter(layout.positions()),
        "c": layout.is_contiguous(Order::C),
        "f": layout.is_contiguous(Order::Fortran),
    })
}
