//! `tappet trust check`, `deploy`, `state` and `remove`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueHint};
use tappet::internal::Until;
use tappet::internal::events::time::time_text;
use tappet::internal::group::evidence::rule_title;
use tappet::internal::group::file::{Clock, GroupFile, Role};
use tappet::internal::group::protocol::Edit;
use tappet::internal::group::rule::{Plan, put_event};
use tappet::internal::group::{Consumer, soonest_change, wall_time};

use super::input::{InputFlags, Reader, Warnings};
use super::{MemberFlags, compile_rule, ok};
use crate::console::{self, counted};
use crate::failure::{Failure, Outcome};
use crate::program::CompileFlags;
use crate::values;

#[derive(Args)]
pub struct Check {
    /// The program
    #[arg(value_hint = ValueHint::FilePath)]
    program: PathBuf,

    #[command(flatten)]
    compile: CompileFlags,
}

/// Who makes a change, and when it takes effect.
#[derive(Args)]
pub struct ChangeFlags {
    #[command(flatten)]
    pub(super) member: MemberFlags,

    /// It applies to contexts that start at this time or later, or this long from now [default: as soon as allowed]
    #[arg(long, value_name = "TIME|+DURATION", value_parser = values::until)]
    from: Option<Until>,

    /// The longest wait for the replicas
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    pub timeout: Duration,
}

#[derive(Args)]
#[command(mut_arg("input", |input| input.help("The outside state: a file for the inputs that feed `shared` parameters; may be repeated")))]
pub struct Deploy {
    /// The program
    #[arg(value_hint = ValueHint::FilePath)]
    program: PathBuf,

    /// The rule's name [default: the program's, without `.flow`]
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,

    #[command(flatten)]
    change: ChangeFlags,

    #[command(flatten)]
    compile: CompileFlags,

    #[command(flatten)]
    outside: InputFlags,
}

#[derive(Args)]
#[command(mut_arg("input", |input| input.required(true)))]
pub struct State {
    /// Add the events to the outside state, instead of replacing it
    #[arg(long)]
    append: bool,

    #[command(flatten)]
    rule: Deploy,
}

#[derive(Args)]
pub struct Remove {
    /// The rule's name
    rule: String,

    #[command(flatten)]
    change: ChangeFlags,
}

impl ChangeFlags {
    pub fn from(&self, file: &GroupFile) -> Result<i64, Failure> {
        match self.from {
            None => Ok(soonest_change(file)),
            Some(Until::Time(time)) => Ok(time),
            Some(Until::After(span)) if file.tuning.clock == Clock::Wall => Ok(wall_time().saturating_add(span)),
            Some(Until::After(_)) => {
                Err(Failure::Usage("a replay has no present, so `--from` needs a time".to_owned()))
            }
        }
    }

    /// Makes the change, and says so with `verb`.
    fn make(&self, rule: &str, edit: Edit, verb: &str) -> Outcome {
        let (file, member, identity) = self.member.join(Role::Consumer)?;
        let mut consumer = Consumer::open(&file, &member, identity, None).map_err(Failure::Failed)?;
        let (rule, from) = (consumer.rule(rule).map_err(Failure::Usage)?, self.from(&file)?);
        let title = rule_title(&file, &rule);
        let revision = consumer.change(rule, from, edit, self.timeout);
        let revision = revision.map_err(|cause| Failure::Failed(format!("cannot change `{title}`: {cause}")))?;
        ok(&format!("`{title}` {verb} from {}, as revision {revision}", time_text(from)));
        Ok(ExitCode::SUCCESS)
    }
}

impl Deploy {
    fn name(&self) -> String {
        self.rule.clone().unwrap_or_else(|| self.program.file_stem().unwrap_or_default().to_string_lossy().into())
    }

    /// The events that `--input` gives for the inputs that feed `shared` parameters.
    fn outside_state(&self, plan: &Plan) -> Result<Vec<u8>, Failure> {
        let outside = plan.inputs().iter().enumerate().filter(|(input, _)| plan.is_outside(*input));
        let specs: Vec<_> = outside.map(|(_, spec)| spec.clone()).collect();
        let (mut state, mut rejects) = (Vec::new(), Warnings::default());
        match (specs.first(), self.outside.input.is_empty()) {
            (None, true) => {}
            (None, false) => {
                let cause = "`--input` is for outside state, and no input of this program feeds a `shared` parameter";
                return Err(Failure::Usage(format!("{cause}\n`tappet trust produce` sends events")));
            }
            (Some(spec), true) => console::warning(&format!("`{0}` is empty; `--input {0}=FILE` fills it", spec.name)),
            (Some(_), false) => {
                let mut reader = Reader::open(&self.outside, &self.outside.input, &specs, false)?;
                let mut add = |event: super::input::Event<'_>| {
                    put_event(if specs[event.input].timed { event.time } else { 0 }, event.body, &mut state);
                };
                while reader.read(&mut rejects, &mut add)?.is_some() {}
            }
        }
        match rejects.count {
            0 => Ok(state),
            count => Err(Failure::Failed(format!(
                "the outside state has {}, so nothing is changed",
                counted(count, "reject")
            ))),
        }
    }
}

pub fn check(arguments: &Check) -> Outcome {
    let (_, plan) = compile_rule(&arguments.compile, &arguments.program)?;
    let outside = plan.inputs().iter().enumerate().filter(|(input, _)| plan.is_outside(*input));
    let lines = plan.describe().chain(outside.map(|(_, spec)| format!("`{}` is outside state", spec.name)));
    console::print(&lines.map(|line| line + "\n").collect::<String>())?;
    Ok(ExitCode::SUCCESS)
}

pub fn deploy(arguments: &Deploy) -> Outcome {
    let (source, plan) = compile_rule(&arguments.compile, &arguments.program)?;
    let edit = Edit::Deploy { program: source.to_bytes().into(), state: arguments.outside_state(&plan)?.into() };
    arguments.change.make(&arguments.name(), edit, "is in force")
}

pub fn state(State { append, rule }: &State) -> Outcome {
    let state = rule.outside_state(&compile_rule(&rule.compile, &rule.program)?.1)?.into();
    let edit = if *append { Edit::AppendState(state) } else { Edit::SetState(state) };
    rule.change.make(&rule.name(), edit, "has its new state")
}

pub fn remove(arguments: &Remove) -> Outcome {
    arguments.change.make(&arguments.rule, Edit::Remove, "is ended")
}
