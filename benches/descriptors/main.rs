//! Descriptors beside hand-written code: `cargo bench --bench descriptors [-- visits|cpu|sass]`.
//!
//! `cpu` needs `objdump`, and `sass` needs `nvcc` and `cuobjdump`, on the `PATH`.

mod instructions;
#[path = "../support/mod.rs"]
mod support;
mod visits;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let sections: [(&str, fn()); 3] = [
        ("visits", visits::run),
        ("cpu", instructions::on_the_cpu),
        ("sass", instructions::in_sass),
    ];
    for (name, run) in sections {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}
