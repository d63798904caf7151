//! Reads what nvcc and ptxas said of a kernel that compiled.

/// The lines that tell of local memory (spills, or an array indexed at run time), of serialised
/// wgmma, or of an ignored `setmaxnreg`.
pub fn slow_code(log: &str) -> Vec<&str> {
    let uses_local_memory = |line: &str| {
        line.contains("bytes stack frame") && line.contains(|c| matches!(c, '1'..='9'))
    };
    let lines = log.lines().map(str::trim);
    lines.filter(|line| uses_local_memory(line) || line.contains("Performance Loss")).collect()
}

/// The compiler's warnings, with the source lines that they quote.
pub fn warnings(log: &str) -> impl Iterator<Item = &str> {
    let is_report = |line: &str| line.starts_with("ptxas info") || line.contains("stack frame");
    log.lines().filter(move |line| !is_report(line) && !line.trim().is_empty())
}
