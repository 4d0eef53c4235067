//! The `tappet` command. Results go to standard output, and everything else to standard error.
//!
//! Each command is a module with its `Arguments` and a `main`.

mod bench;
mod check;
mod cluster;
mod completions;
mod console;
mod expand;
mod explain;
mod failure;
mod fmt;
mod graph;
mod infer;
mod node;
mod program;
mod reading;
mod run;
mod spread;
mod test;
mod values;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXIT_STATUSES: &str = "\
Exit status:
  0  all went well
  1  the run or a test failed
  2  the program or the command line is wrong
  3  the run finished, but some records were rejected";

/// Finds patterns in streams of events, with rules that compile to native code
#[derive(Parser)]
#[command(name = "tappet", version, after_help = EXIT_STATUSES)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program until its inputs end
    #[command(after_help = EXIT_STATUSES)]
    Run(Box<run::Arguments>),
    /// Compile programs, and report their errors and warnings
    Check(check::Arguments),
    /// Run the `test` blocks of programs
    Test(test::Arguments),
    /// Say which events caused each alert, or why a key gave none
    Explain(Box<explain::Arguments>),
    /// Draw a program's stages and states, as SVG or DOT
    Graph(graph::Arguments),
    /// Print a program with its operators, templates and patterns as plain machines
    Expand(expand::Arguments),
    /// Lay programs out in the standard style
    Fmt(fmt::Arguments),
    /// Print an `event` and an `input` declaration that fit a sample
    Infer(infer::Arguments),
    /// Generate a workload and measure it
    Bench(Box<bench::Arguments>),
    /// Set up, start, inspect and stop the nodes of a cluster
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Be one node of a cluster, in the foreground
    Node(node::Arguments),
    #[command(name = tappet::internal::cluster::daemon::JOB_COMMAND, hide = true)]
    NodeJob,
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let outcome = match CommandLine::parse().command {
        Command::Run(arguments) => run::main(*arguments),
        Command::Check(arguments) => check::main(arguments),
        Command::Test(arguments) => test::main(arguments),
        Command::Explain(arguments) => explain::main(*arguments),
        Command::Graph(arguments) => graph::main(arguments),
        Command::Expand(arguments) => expand::main(arguments),
        Command::Fmt(arguments) => fmt::main(arguments),
        Command::Infer(arguments) => infer::main(arguments),
        Command::Bench(arguments) => bench::main(*arguments),
        Command::Cluster(command) => cluster::main(command),
        Command::Node(arguments) => node::main(arguments),
        Command::NodeJob => node::job_main(),
        Command::Completions(arguments) => completions::main(arguments),
    };
    outcome.unwrap_or_else(failure::Failure::report)
}
