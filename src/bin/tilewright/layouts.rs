//! CuTe's algebra.

use tilewright::Error;
use tilewright::layout::{Layout, Swizzle, SwizzledLayout};

use crate::arguments::{Arguments, functions};
use crate::descriptors;
use crate::value::Value;

functions! { a =>
    size("A") = a.swizzled(0)?.size();
    cosize("A") = a.layout(0)?.cosize();
    rank("A") = a.swizzled(0)?.layout().rank() as i64;
    at("A,COORD") = at(a)?;
    offsets("A") = offsets(a)?;
    coordinate("A,INDEX") = a.swizzled(0)?.layout().coordinate(a.integer(1)?)?;
    index("A,COORD") = a.swizzled(0)?.layout().index(&a.tuple(1)?)?;
    slice("A,COORD") = a.swizzled(0)?.slice(&a.tuple(1)?)?;
    mode("A,K") = a.swizzled(0)?.mode(a.index(1)?)?;
    select("A,[K..]") = a.swizzled(0)?.select(&a.indices(1)?)?;
    group("A,START,END") = a.swizzled(0)?.group(a.index(1)?, a.index(2)?)?;
    make_layout("A..") = Layout::tuple(&a.rest(0, Arguments::layout)?)?;
    swizzle("B,M,S") = Swizzle::new(a.integer(0)?, a.integer(1)?, a.integer(2)?)?;
    flatten("A") = under_swizzle(a, Layout::flatten)?;
    coalesce("A") = under_swizzle(a, Layout::coalesce)?;
    filter("A") = under_swizzle(a, Layout::filter)?;
    composition("A,TILER") = composition(a)?;
    complement("A,N?") = complement(a)?;
    right_inverse("A") = a.layout(0)?.right_inverse();
    left_inverse("A") = a.layout(0)?.left_inverse()?;
    logical_divide("A,TILER") = a.tiled(|tiler| a.swizzled(0)?.logical_divide(tiler))?;
    zipped_divide("A,TILER") = a.tiled(|tiler| a.swizzled(0)?.zipped_divide(tiler))?;
    tiled_divide("A,TILER") = a.tiled(|tiler| a.swizzled(0)?.tiled_divide(tiler))?;
    flat_divide("A,TILER") = a.tiled(|tiler| a.swizzled(0)?.flat_divide(tiler))?;
    logical_product("A,TILER") = a.tiled(|tiler| a.layout(0)?.logical_product(tiler))?;
    zipped_product("A,TILER") = a.tiled(|tiler| a.layout(0)?.zipped_product(tiler))?;
    tiled_product("A,TILER") = a.tiled(|tiler| a.layout(0)?.tiled_product(tiler))?;
    flat_product("A,TILER") = a.tiled(|tiler| a.layout(0)?.flat_product(tiler))?;
    blocked_product("A,B") = a.swizzled(0)?.blocked_product(&a.layout(1)?)?;
    raked_product("A,B") = a.layout(0)?.raked_product(&a.layout(1)?)?;
    tile_to_shape("A,SHAPE") = a.swizzled(0)?.tile_to_shape(&a.shape(1)?)?;
    local_tile("A,TILER,BLOCK") = a.tiled(|tiler| a.swizzled(0)?.local_tile(tiler, &a.tuple(2)?))?;
    local_partition("A,THREADS,THREAD") = a.swizzled(0)?.local_partition(&a.layout(1)?, a.integer(2)?)?;
    upcast("A,N") = a.swizzled(0)?.upcast(a.integer(1)?)?;
    downcast("A,N") = a.swizzled(0)?.downcast(a.integer(1)?)?;
    max_common_vector("A,B") = a.layout(0)?.max_common_vector(&a.layout(1)?)?;
}

fn at(a: &Arguments<'_>) -> Result<Value, Error> {
    if let Value::Descriptor(descriptor) = &a.values[0] {
        return Ok(descriptors::position(descriptor.at(&a.integers(1)?)?).into());
    }
    Ok(a.swizzled(0)?.at(&a.tuple(1)?)?.into())
}

fn offsets(a: &Arguments<'_>) -> Result<Value, Error> {
    if let Value::Descriptor(descriptor) = &a.values[0] {
        return descriptors::offsets(**descriptor);
    }
    let layout = a.swizzled(0)?;
    Ok(Value::listing(layout.size(), move |index| Ok(layout.offset(index))))
}

fn composition(a: &Arguments<'_>) -> Result<SwizzledLayout, Error> {
    match a.values[0] {
        Value::Swizzle(swizzle) => Ok(a.layout(1)?.swizzled(swizzle)),
        _ => a.tiled(|tiler| a.swizzled(0)?.compose_by(tiler)),
    }
}

fn complement(a: &Arguments<'_>) -> Result<Layout, Error> {
    let layout = a.layout(0)?;
    layout.complement(if a.has(1) { a.integer(1)? } else { layout.cosize() })
}

fn under_swizzle(
    a: &Arguments<'_>,
    operation: fn(&Layout) -> Layout,
) -> Result<SwizzledLayout, Error> {
    let layout = a.swizzled(0)?;
    SwizzledLayout::new(layout.swizzle(), layout.start(), &operation(layout.layout()))
}
