//! Atoms, proofs and the solver.

use tilewright::Error;
use tilewright::layout::SwizzledLayout;
use tilewright::layout::analysis::{self, Access, Allowed, Pattern};
use tilewright::layout::atom::Fragment;
use tilewright::layout::hopper::{TmaTile, WgmmaOperand};

use crate::arguments::{Arguments, functions};
use crate::atoms;
use crate::expression::choose;
use crate::value::Value;

functions! { a =>
    atom("NAME,PART") = atoms::part(a.name(0)?, a.name(1)?)?;
    owners("TV,SHAPE") = owners(a)?;
    covers_once("TV,SHAPE") = proved(analysis::covers_once(&a.layout(0)?, &a.shape(1)?))?;
    bank_conflicts("LANES,E,V") = conflicts(access(a, Access::warp)?)?;
    sectors("LANES,E,V") = access(a, Access::warp)?.sectors()?;
    conflict_free("TV,E,V") = proved(access(a, Access::new)?.conflict_free())?;
    coalesced("TV,E,V") = proved(access(a, Access::new)?.coalesced())?;
    widest_vector("TV,E") = Access::widest_vector(&a.swizzled(0)?, a.integer(1)?)?;
    tma("TILE,E") = proved(TmaTile::new(&a.swizzled(0)?, a.integer(1)?))?;
    wgmma("TILE,E") = proved(WgmmaOperand::new(&a.swizzled(0)?, a.integer(1)?))?;
    solve("TILE,E,[PATTERN..],ALLOWED?") = solve(a)?;
}

fn proved<T>(proof: Result<T, Error>) -> Result<String, Error> {
    proof.map(|_| "ok".into())
}

fn access(
    a: &Arguments<'_>,
    make: fn(&SwizzledLayout, i64, i64) -> Access,
) -> Result<Access, Error> {
    Ok(make(&a.swizzled(0)?, a.integer(1)?, a.integer(2)?))
}

fn conflicts(access: Access) -> Result<Value, Error> {
    Ok(Value::Conflicts(access.bank_conflicts()?, access.into()))
}

fn owners(a: &Arguments<'_>) -> Result<Fragment, Error> {
    let shape = a.shape(1)?;
    let [rows, columns] = a.get(1, "a tuple (ROWS,COLUMNS)", |_| shape.try_into().ok())?;
    Fragment::new(&a.layout(0)?, rows, columns)
}

fn solve(a: &Arguments<'_>) -> Result<SwizzledLayout, Error> {
    let pattern = |pair: &Value| {
        let Value::List(pair) = pair else { return None };
        let [partition, vector] = pair.as_slice() else { return None };
        Some(Pattern::new(partition.layout()?.to_plain().ok()?, vector.integer()?))
    };
    let patterns = a.get(2, "a list of pairs [TV,V]", |list| list.list_of(pattern))?;
    let choices =
        [("anything", Allowed::Anything), ("tma", Allowed::Tma), ("wgmma", Allowed::Wgmma)];
    let allowed =
        if a.has(3) { *choose("constraint", a.name(3)?, &choices)? } else { Allowed::Anything };
    analysis::solve_swizzle(&a.layout(0)?, a.integer(1)?, &patterns, allowed)
}
