//! Compiles each stage to one native function, with Cranelift.
//!
//! Every word of a value is an `i64`. An expression gives a *view*: words that may point into a
//! variable, an event or a constant. What an expression has to own, it keeps in a slot of the stage's
//! frame, which is released when that expression next runs. So a fault has nothing to clean up.

mod aliasing;
mod arithmetic;
mod builder;
mod change;
mod collection;
mod expression;
mod image;
mod location;
mod machine;
mod send;
mod statement;
mod statics;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use cranelift_codegen::ir::{AbiParam, Function, Signature, UserFuncName, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
pub use image::{Handler, Image};
pub use statics::{ROUTE_WORDS, Statics};
use tappet_language::ir::Program;

use self::builder::{Builder, INSTRUCTIONS_MAX};
use self::image::{HANDLER_PARAMETERS, MachineCode, Target};
use super::plan::{Plan, StageId};
use super::runtime::Callee;

/// Lowering recurses through every fused node's code. Only the pages that it touches cost anything.
const STACK_BYTES: usize = 256 << 20;

/// The code of every stage, and what each stage's code points at.
pub fn compile(program: &Program, plan: &Plan, callees: &[Callee]) -> Result<(Image, Vec<Statics>), String> {
    let target = Target::host()?;
    let next = AtomicUsize::new(0);
    let work = || {
        let stages =
            std::iter::from_fn(|| Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < plan.stages.len()));
        stages.map(|stage| (stage, compile_stage(program, plan, callees, stage, &target))).collect::<Vec<_>>()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(plan.stages.len());
    let mut compiled = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let handles: Result<Vec<_>, _> = (0..threads).map(spawn).collect();
        let handles = handles.map_err(|error| format!("cannot start the compiler's threads: {error}"))?;
        let results: Vec<_> = handles.into_iter().map(|handle| handle.join()).collect();
        let results: Result<Vec<_>, _> = results.into_iter().collect();
        results
            .map(|all| all.into_iter().flatten().collect::<Vec<_>>())
            .map_err(|_| "the code generator failed".to_owned())
    })?;
    compiled.sort_by_key(|(stage, _)| *stage);
    let (code, statics): (Vec<_>, Vec<_>) = compiled.into_iter().map(|(_, result)| result).collect::<Result<_, _>>()?;
    Ok((Image::load(&target, &code)?, statics))
}

fn compile_stage(
    program: &Program,
    plan: &Plan,
    callees: &[Callee],
    stage: StageId,
    target: &Target,
) -> Result<(MachineCode, Statics), String> {
    let mut signature = Signature::new(target.isa().default_call_conv());
    signature.params = vec![AbiParam::new(types::I64); HANDLER_PARAMETERS];
    signature.returns.push(AbiParam::new(types::I64));
    let mut function = Function::with_name_signature(UserFuncName::default(), signature);
    let mut context = FunctionBuilderContext::new();
    let mut builder = Builder::new(FunctionBuilder::new(&mut function, &mut context), program, plan, callees, stage);
    builder.stage();
    let name = &plan.stages[stage].name;
    if builder.is_too_large() {
        return Err(format!(
            "`{name}` is too large to compile: it needs more than {INSTRUCTIONS_MAX} instructions. \
             Split it into several machines, or give its records fewer fields"
        ));
    }
    let statics = builder.finish(target.isa().frontend_config());
    let code = target.compile(name, function).map_err(|cause| format!("cannot compile `{name}`: {cause}"))?;
    Ok((code, statics))
}
