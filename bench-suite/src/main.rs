//! The `taskscope` command.

use taskscope_bench_suite::{Allocator, workloads};

#[global_allocator]
static HEAP: Allocator = Allocator;

fn main() -> std::process::ExitCode {
    taskscope_bench_suite::main(workloads::all())
}
