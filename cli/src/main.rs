//! The `tappet` command. Results go to standard output, and everything else to standard error.
//!
//! Each command is a module with its `Arguments` and a `main`.

mod bench;
mod check;
mod cluster;
mod completions;
mod console;
mod deploy;
mod deployed;
mod expand;
mod explain;
mod failure;
mod fmt;
mod graph;
mod infer;
mod logs;
mod lsp;
mod new;
mod node;
mod program;
mod reading;
#[cfg(test)]
mod released;
mod remote;
mod run;
mod send;
mod serve;
mod signals;
mod spread;
mod studio;
mod test;
mod token;
mod trust;
mod values;
mod watch;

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
    /// Write a starter program, with a sample and a test
    New(new::Arguments),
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
    /// Run programs as a standing service, with an HTTP API
    Serve(Box<serve::Arguments>),
    /// Create a program on a service, or replace it while it runs
    Deploy(deploy::Arguments),
    /// Send events to a service's stream
    Send(send::Arguments),
    /// Print the outputs of a service's program as they come
    Watch(watch::Arguments),
    /// List, inspect and remove a service's programs
    Program(deployed::Arguments),
    /// Make, list and revoke a service's tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Compose, debug, deploy and monitor programs in a browser
    Studio(studio::Arguments),
    #[command(name = tappet_studio::testing::COMMAND, hide = true)]
    StudioTests,
    /// Be a language server for an editor, on standard input and output
    Lsp(lsp::Arguments),
    /// Run a group whose results can be trusted although a replica, a producer or a consumer lies
    #[command(subcommand)]
    Trust(Box<trust::Command>),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let outcome = match CommandLine::parse().command {
        Command::New(arguments) => new::main(arguments),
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
        Command::Serve(arguments) => serve::main(*arguments),
        Command::Deploy(arguments) => deploy::main(arguments),
        Command::Send(arguments) => send::main(arguments),
        Command::Watch(arguments) => watch::main(arguments),
        Command::Program(arguments) => deployed::main(arguments),
        Command::Token(command) => token::main(command),
        Command::Studio(arguments) => studio::main(arguments),
        Command::StudioTests => studio::tests_main(),
        Command::Lsp(arguments) => lsp::main(arguments),
        Command::Trust(command) => trust::main(*command),
        Command::Completions(arguments) => completions::main(arguments),
    };
    outcome.unwrap_or_else(failure::Failure::report)
}
