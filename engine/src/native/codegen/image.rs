//! Machine code for this processor, and the executable memory that holds it.

use std::sync::Mutex;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, Signature};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

use crate::native::runtime::Context;

/// A stage's code. It takes an `entry` and gives an `outcome`.
///
/// A machine handles one cause, and takes its instance, the event's words and the event's heap. The
/// source loops over one input's rows, and takes their steps, their words, their heap and their number.
pub type Handler = unsafe extern "C" fn(*mut Context, u64, *mut u64, *const u64, *const u8, usize) -> u64;
pub const HANDLER_PARAMETERS: usize = 6;

/// Optimising takes more than linear time, so a function with more instructions goes without.
const OPTIMISED_INSTRUCTIONS_MAX: usize = 40_000;

pub struct Target {
    optimising: OwnedTargetIsa,
    quick: OwnedTargetIsa,
}

pub struct MachineCode {
    /// What `perf` shows.
    name: String,
    signature: Signature,
    bytes: Vec<u8>,
    alignment: u64,
}

impl Target {
    pub fn host() -> Result<Target, String> {
        let isa = |level: &str, allocator: &str| {
            let mut flags = settings::builder();
            for (name, value) in [
                ("opt_level", level),
                ("regalloc_algorithm", allocator),
                ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
                ("enable_probestack", "true"),
                ("probestack_strategy", "inline"),
                ("unwind_info", "false"),
            ] {
                flags.set(name, value).map_err(|error| error.to_string())?;
            }
            cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
        };
        let both = || Ok(Target { optimising: isa("speed", "backtracking")?, quick: isa("none", "single_pass")? });
        both().map_err(|cause: String| format!("cannot make native code for this processor: {cause}"))
    }

    pub fn isa(&self) -> &dyn TargetIsa {
        &*self.optimising
    }

    pub fn compile(&self, name: &str, function: Function) -> Result<MachineCode, String> {
        let isa = if function.dfg.num_insts() <= OPTIMISED_INSTRUCTIONS_MAX { &self.optimising } else { &self.quick };
        let signature = function.signature.clone();
        let mut context = cranelift_codegen::Context::for_function(function);
        let code =
            context.compile(&**isa, &mut ControlPlane::default()).map_err(|error| format!("{:?}", error.inner))?;
        assert!(code.buffer.relocs().is_empty(), "helpers are called by address");
        Ok(MachineCode {
            name: format!("stage {name}"),
            signature,
            bytes: code.code_buffer().to_vec(),
            alignment: code.buffer.alignment.max(64).into(),
        })
    }
}

pub struct Image {
    /// Only dropped. The mutex lets threads share the image.
    module: Mutex<Option<JITModule>>,
    /// By stage. They are good while the image lasts.
    pub handlers: Vec<Handler>,
}

impl Image {
    pub fn load(target: &Target, stages: &[MachineCode]) -> Result<Image, String> {
        let refuse = |error| format!("cannot load native code: {error}");
        let mut module = JITModule::new(JITBuilder::with_isa(target.optimising.clone(), default_libcall_names()));
        let mut functions = Vec::new();
        for code in stages {
            let function = module.declare_function(&code.name, Linkage::Local, &code.signature).map_err(refuse)?;
            module.define_function_bytes(function, code.alignment, &code.bytes, &[]).map_err(refuse)?;
            functions.push(function);
        }
        module.finalize_definitions().map_err(refuse)?;
        // SAFETY: each function was compiled with a handler's signature and the host's C convention.
        let handler =
            |function| unsafe { std::mem::transmute::<*const u8, Handler>(module.get_finalized_function(function)) };
        let handlers = functions.into_iter().map(handler).collect();
        Ok(Image { module: Mutex::new(Some(module)), handlers })
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: whatever calls a handler holds the image, so none is running or will run.
            unsafe { module.free_memory() }
        }
    }
}
