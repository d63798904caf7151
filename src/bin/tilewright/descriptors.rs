//! Composable Kernel's descriptors, transforms and queries.

use tilewright::Error;
use tilewright::layout::descriptor::{self as ck, Curve, Descriptor, Distribution, Encoding};
use tilewright::layout::{Swizzle, SwizzledLayout};

use crate::arguments::{Arguments, functions};
use crate::value::Value;

functions! { a =>
    strided("[N..],[STRIDE..]") = <Descriptor>::strided(&a.extents(0)?, &a.extents(1)?)?;
    packed("N..") = <Descriptor>::packed(&a.rest(0, Arguments::extent)?)?;
    aligned("[N..],ALIGNMENT") = <Descriptor>::aligned(&a.extents(0)?, a.extent(1)?)?;
    transform("D,T[LOWER..]->[UPPER..]..") = transform(a)?;
    pass_through("N") = ck::pass_through(a.extent(0)?);
    pad("N,BEFORE,AFTER") = ck::pad(a.extent(0)?, a.extent(1)?, a.extent(2)?);
    left_pad("N,BEFORE") = ck::left_pad(a.extent(0)?, a.extent(1)?);
    right_pad("N,AFTER") = ck::right_pad(a.extent(0)?, a.extent(1)?);
    embed("[N..],[COEFFICIENT..]") = ck::embed(&a.extents(0)?, &a.extents(1)?);
    merge("N..") = ck::merge(&a.rest(0, Arguments::extent)?);
    unmerge("N..") = ck::unmerge(&a.rest(0, Arguments::extent)?);
    freeze("INDEX") = ck::freeze(a.extent(0)?);
    insert("N") = ck::insert(a.extent(0)?);
    replicate("N..") = ck::replicate(&a.rest(0, Arguments::extent)?);
    slice("N,BEGIN,END") = ck::slice(a.extent(0)?, a.extent(1)?, a.extent(2)?);
    offset("N,BY") = ck::offset(a.extent(0)?, a.extent(1)?);
    vectorize("WIDTH,N") = ck::vectorize(a.extent(0)?, a.extent(1)?);
    modulo("MODULUS,N") = ck::modulo(a.extent(0)?, a.extent(1)?);
    xor("ROWS,COLUMNS") = ck::xor(a.extent(0)?, a.extent(1)?);
    xor_with_modulo("ROWS,COLUMNS") = ck::xor_with_modulo(a.extent(0)?, a.extent(1)?);
    lengths("D") = format!("{:?}", a.descriptor(0)?.shape()).replace(' ', "");
    element_space_size("D") = a.descriptor(0)?.element_space_size();
    walk("D,[START..],[STEP..]..") = walk(a)?;
    to_layout("D") = to_layout(a)?;
    curve("[N..],[ORDER..],[SIZE..],SNAKE") = curve(a)?;
    distribution("R,H,PMAJOR,PMINOR,YMAJOR,YMINOR,[P..]?") = distribution(a)?;
}

/// An offset, or `x` for padding.
pub fn position(offset: Option<i64>) -> String {
    offset.map_or("x".into(), |offset| offset.to_string())
}

pub fn offsets(descriptor: Descriptor) -> Result<Value, Error> {
    let mut strides = descriptor.shape().to_vec();
    let size = descriptor.size()?;
    strides.iter_mut().fold(size, |outer, length| {
        *length = outer / *length;
        *length
    });
    Ok(Value::listing(size, move |index| {
        let digits = strides.iter().zip(descriptor.shape()).map(|(stride, n)| index / stride % n);
        descriptor.at(&digits.collect::<Vec<_>>()).map(position)
    }))
}

fn transform(a: &Arguments<'_>) -> Result<Descriptor, Error> {
    let read = |value: &Value| {
        if let Value::Transform(transform) = value { Some(**transform) } else { None }
    };
    a.descriptor(0)?.transform(&a.rest(1, |a, i| a.get(i, "a transform", read))?)
}

fn walk(a: &Arguments<'_>) -> Result<String, Error> {
    let descriptor = a.descriptor(0)?;
    let mut place = descriptor.coordinate_at(&a.integers(1)?)?;
    let mut positions = vec![position(place.offset())];
    for step in a.rest(2, Arguments::integers)? {
        place.move_by(&descriptor.step_by(&step)?)?;
        positions.push(position(place.offset()));
    }
    Ok(positions.join(" "))
}

fn to_layout(a: &Arguments<'_>) -> Result<SwizzledLayout, Error> {
    let (layout, start) = a.descriptor(0)?.to_layout()?;
    SwizzledLayout::new(Swizzle::NONE, start, &layout)
}

fn curve(a: &Arguments<'_>) -> Result<Value, Error> {
    let kinds = [<Curve>::raster, <Curve>::snake];
    let make = a.get(3, "0 or 1", |snake| kinds.get(snake.index()?))?;
    let curve = make(&a.integers(0)?, &a.indices(1)?, &a.integers(2)?)?;
    Ok(Value::listing(curve.accesses(), move |access| curve.at(access)))
}

fn distribution(a: &Arguments<'_>) -> Result<Value, Error> {
    fn slices<T>(lists: &[Vec<T>]) -> Vec<&[T]> {
        lists.iter().map(Vec::as_slice).collect()
    }
    let wanted = "a list of lists of integers from 0 up";
    let pairs = |i| a.get(i, wanted, |lists| lists.list_of(|list| list.list_of(Value::index)));
    let factors = a.get(1, wanted, |lists| lists.list_of(|list| list.list_of(Value::integer)))?;
    let distribution = <Distribution>::new(&Encoding {
        replicas: &a.integers(0)?,
        factors: &slices(&factors),
        thread_majors: &slices(&pairs(2)?),
        thread_minors: &slices(&pairs(3)?),
        value_majors: &a.indices(4)?,
        value_minors: &a.indices(5)?,
    })?;
    let thread = if a.has(6) { Some(distribution.thread(&a.integers(6)?)?) } else { None };
    let threads = thread.map_or(0..distribution.threads(), |thread| thread..thread + 1);
    Ok(Value::Distribution(distribution.into(), threads))
}
