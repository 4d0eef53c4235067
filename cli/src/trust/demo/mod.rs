//! `tappet trust demo`.

mod cast;
mod output;
mod recording;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use tappet::internal::connectors::OutputFormat;
use tappet::internal::group::evidence::{self, deed, describe_gap, is_loss, keep_proof, stage_text};
use tappet::internal::group::file::{Layout, Role};
use tappet::internal::group::protocol::{Accepted, ConsumerNotice, Edit, Proof, RuleId, Stage};
use tappet::internal::group::{Consumer, REPLAY_TIME, soonest_change};

use self::cast::{Cast, Fault};
use self::recording::Recording;
use super::faults::Named;
use super::input::{InputFlags, Warnings};
use super::local::{CONSUMER, LocalGroup, PATIENCE};
use super::{compile_rule, consume};
use crate::console::{self, counted, grouped};
use crate::failure::{FAILED, Failure, Outcome, REJECTED};
use crate::program::CompileFlags;

const EXAMPLE: [(&str, &str); 2] = [
    ("redundant-sensors.flow", include_str!("../../../../examples/redundant-sensors.flow")),
    ("redundant-sensors.csv", include_str!("../../../../examples/redundant-sensors.csv")),
];
const EXAMPLE_FAULTS: [&str; 2] = ["replica:lie", "producer:conflict"];
const RULE: &str = "demo";
const MEDDLER: &str = "meddler";

#[derive(Args)]
#[command(after_help = Fault::help(), mut_arg("input", |input| input.requires("program")))]
pub struct Arguments {
    /// The program [default: redundant sensors on two boilers]
    #[arg(value_hint = ValueHint::FilePath)]
    program: Option<PathBuf>,

    /// Make a member misbehave; may be repeated [default: none, or without a program `replica:lie,producer:conflict`]
    #[arg(long, value_name = "ROLE:FAULT", value_delimiter = ',', value_parser = Fault::parse)]
    faulty: Vec<Fault>,

    /// The results' format [default: a table on a terminal, or else JSON Lines]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(OutputFormat::NAMES).try_map(|name| name.parse::<OutputFormat>()))]
    output_format: Option<OutputFormat>,

    /// Keep the group file, the logs, the certificates and the proofs in this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    keep: Option<PathBuf>,

    #[command(flatten)]
    compile: CompileFlags,

    #[command(flatten)]
    input: InputFlags,
}

/// What the consumer has learnt.
#[derive(Default)]
struct Findings {
    results: Vec<Accepted>,
    proofs: Vec<Proof>,
    gaps: Warnings,
    has_losses: bool,
}

fn tell(label: &str, message: &str) {
    console::labelled(label, console::GREEN, message);
}

/// Tells of a member's fault, and gives its name on the command line.
fn expose<T>(member: &str, Named { name, deed, .. }: &Named<T>) -> &'static str {
    console::labelled("faulty", console::RED, &format!("`{member}` {deed}"));
    name
}

pub fn main(arguments: &Arguments) -> Outcome {
    let temporary = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(temporary.path());
    let usual = EXAMPLE_FAULTS.map(|name| Fault::parse(name).expect("they are listed"));
    let (program, given, faulty) = match &arguments.program {
        Some(program) => (program.clone(), arguments.input.input.clone(), &arguments.faulty[..]),
        None => {
            EXAMPLE.iter().try_for_each(|(name, text)| fs::write(temporary.path().join(name), text))?;
            let [program, sample] = EXAMPLE.map(|(name, _)| temporary.path().join(name));
            tell("example", "four sensors each report on two boilers, and the rule takes the median over the sensors");
            (program, vec![sample], if arguments.faulty.is_empty() { &usual[..] } else { &arguments.faulty })
        }
    };
    let (mut source, plan) = compile_rule(&arguments.compile, &program)?;
    let mut rejects = Warnings::default();
    let earliest = (REPLAY_TIME + PATIENCE.as_nanos() as i64).saturating_add(plan.span());
    let recording = Recording::read(&arguments.input, &given, &plan, earliest, &mut rejects)?;
    let cast = Cast::new(faulty, recording.shares.len()).map_err(Failure::Usage)?;
    source.input_ends = recording.ends;

    let mut group = start(folder, &cast, &recording)?;
    let (mut consumer, rule) = group.deploy(RULE, &source, recording.outside.clone())?;
    tell("rule", &plan.describe().collect::<Vec<_>>().join("\n"));
    start_consumers(&mut group, &cast, &rule)?;
    for (index, ((name, events), fault)) in recording.shares.iter().zip(&cast.producers).enumerate() {
        let (path, flag) =
            (format!("{index}.recording"), fault.map(|fault| format!("--faulty={}", expose(name, &fault))));
        fs::write(folder.join(&path), events)?;
        group.start(name, &["produce", "--recording", &path].into_iter().chain(flag.as_deref()).collect::<Vec<_>>())?;
    }
    let (events, filtered_out) = (counted(recording.events, "event"), grouped(recording.filtered_out));
    tell("replay", &format!("{events}, of which the producers filter out {filtered_out}"));

    let findings = listen(&mut group, &mut consumer)?;
    let lines = consume::in_order(&findings.results, &mut rejects)?;
    let printed = output::print(&lines, plan.outputs(), arguments.output_format);
    conclude(&group, &findings, arguments.keep.as_deref())?;
    printed?;
    Ok(ExitCode::from(if findings.has_losses {
        FAILED
    } else if rejects.count > 0 {
        REJECTED
    } else {
        0
    }))
}

fn start(folder: &Path, cast: &Cast, recording: &Recording) -> Result<LocalGroup, Failure> {
    let (faults, producers) = (cast.replicas.len() / 3, recording.shares.len());
    let others = (2..).take(cast.consumers.len()).map(|number| format!("consumer{number}"));
    // A state-sync message lists a whole context, and must fit in a frame.
    let events_max = ((1 << 24) / producers).min(1 << 22);
    // No clock frees what a replay's member holds, so one that waited at a limit would wait for ever.
    let limits = [
        ("context_events_max", events_max as u64),
        ("synchronisations_max", 1 << 20),
        ("producer_bytes_max", 1 << 40),
        ("index_bytes_max", 1 << 40),
        ("consumer_bytes_max", 1 << 40),
    ];
    let layout = Layout {
        faults,
        producers: recording.shares.iter().map(|(name, _)| name.clone()).collect(),
        consumers: others.chain(cast.meddles.then(|| MEDDLER.to_owned())).collect(),
        settings: limits.map(|(name, limit)| (name.to_owned(), limit.to_string())).into(),
        hosts: Vec::new(),
    };
    let mut group = LocalGroup::create(folder, layout).map_err(|failure| match failure {
        Failure::Usage(cause) if cause.contains("name") => {
            Failure::Usage(format!("{cause}\neach value of the `producer` field becomes the name of a member"))
        }
        other => other,
    })?;
    let (names, producers) = (group.file.names(Role::Replica), counted(producers as u64, "producer"));
    tell(
        "group",
        &format!("{} replicas, of which {faults} may be faulty, and {producers}, each a process", names.len()),
    );
    group.start_replicas(|index| cast.replicas[index].map(|fault| expose(&names[index], &fault)))?;
    Ok(group)
}

fn start_consumers(group: &mut LocalGroup, cast: &Cast, rule: &RuleId) -> Result<(), Failure> {
    for (name, fault) in group.file.names(Role::Consumer)[1..].iter().zip(&cast.consumers) {
        group.start(name, &["consume", &format!("{CONSUMER}/{RULE}"), "--faulty", expose(name, fault)])?;
    }
    if cast.meddles {
        console::labelled("faulty", console::RED, &format!("`{MEDDLER}` tries to remove the rule"));
        let (file, identity) = (&group.file, group.identity(Role::Consumer, MEDDLER)?);
        let meddler =
            file.find(Role::Consumer, Some(MEDDLER)).and_then(|member| Consumer::open(file, member, identity, None));
        match meddler.map_err(Failure::Failed)?.change(rule.clone(), soonest_change(file), Edit::Remove, PATIENCE) {
            Ok(_) => return Err(Failure::Failed("the replicas let a consumer remove another's rule".to_owned())),
            Err(cause) => tell("refused", &cause),
        }
    }
    Ok(())
}

fn listen(group: &mut LocalGroup, consumer: &mut Consumer) -> Result<Findings, Failure> {
    let (mut findings, mut checked, mut is_settled) = (Findings::default(), Instant::now(), false);
    while !is_settled {
        for notice in consumer.poll(Duration::from_millis(200)).map_err(Failure::Failed)? {
            match notice {
                ConsumerNotice::Accepted(accepted) => findings.results.push(accepted),
                ConsumerNotice::Settled { until, .. } => is_settled = until == i64::MAX,
                ConsumerNotice::Misbehaviour(proof) => findings.proofs.push(proof),
                other => {
                    findings.has_losses |= is_loss(&other);
                    describe_gap(&group.file, &other).inspect(|gap| findings.gaps.add(gap));
                }
            }
        }
        if checked.elapsed() > Duration::from_secs(1) {
            group.check()?;
            if group.status()?.replicas.iter().any(|replica| replica.counters.get("rules_stopped") > Some(&0)) {
                return Err(Failure::Failed(
                    "the replicas have stopped the rule, as a context took too long".to_owned(),
                ));
            }
            checked = Instant::now();
        }
    }
    Ok(findings)
}

fn conclude(group: &LocalGroup, findings: &Findings, keep: Option<&Path>) -> Result<(), Failure> {
    let file = &group.file;
    let alerts = || findings.results.iter().filter(|accepted| !accepted.result.is_empty());
    for stage in [Stage::Voted, Stage::Acknowledged, Stage::Agreed] {
        let mut of_stage = alerts().filter(|accepted| accepted.stage == stage);
        let Some(first) = of_stage.next() else { continue };
        evidence::verify(file, &first.certificate().to_bytes()).map_err(Failure::Failed)?;
        let results = counted(1 + of_stage.count() as u64, "result");
        tell("accepted", &format!("{results} on {}; the first one's certificate passes offline", stage_text(stage)));
    }
    for proof in &findings.proofs {
        evidence::verify(file, &proof.to_bytes()).map_err(Failure::Failed)?;
        tell(
            "caught",
            &keep.map_or_else(|| deed(file, proof), |folder| keep_proof(file, &folder.join("proofs"), proof)),
        );
    }
    let status = group.status()?;
    let most =
        |counter: &str| status.replicas.iter().filter_map(|replica| replica.counters.get(counter)).copied().max();
    if let Some(refusals @ 1..) = most("refused_requests") {
        tell("refused", &format!("up to {} at each replica", counted(refusals, "request")));
    }
    let (synchronisations, view) = (most("synchronisations").unwrap_or(0), most("view").unwrap_or(0));
    let leaders = if view > 0 { ", after a change of leader" } else { "" };
    tell(
        "agreement",
        &format!(
            "{}{leaders}; {} unconfirmed",
            counted(synchronisations, "synchronisation"),
            grouped(findings.gaps.count)
        ),
    );
    if let Some(folder) = keep {
        let certificates = folder.join("certificates");
        for accepted in alerts() {
            evidence::save(&certificates, RULE, "certificate", &accepted.certificate().to_bytes())
                .map_err(Failure::Failed)?;
        }
        tell("kept", &format!("try `tappet trust verify --group {} {}`", file.path.display(), certificates.display()));
    }
    Ok(())
}
