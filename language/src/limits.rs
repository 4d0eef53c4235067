//! What keeps the compiler's time, memory and stack bounded on any text.

/// The most bytes in one file.
pub const FILE_BYTES_MAX: usize = 8 << 20;
/// The most tokens in one file. Each can take some 200 bytes in the syntax tree.
pub const FILE_TOKENS_MAX: usize = 2_000_000;
/// The most files that a program brings in with `use`.
pub const FILES_MAX: usize = 256;
/// The deepest syntax tree. Each operator or pipe in a chain counts as a level.
pub const SYNTAX_DEPTH_MAX: usize = 500;
/// The most bytes in a name.
pub const NAME_BYTES_MAX: usize = 256;
/// The most parameters in a declaration, and arguments in a call.
pub const ARGUMENTS_MAX: usize = 250;
/// The deepest that the checker goes, through the calls that it inlines.
pub const CHECK_DEPTH_MAX: usize = 1_500;
/// The most work that the checker does, in units of about one expression.
pub const WORK_MAX: usize = 1_000_000;
/// The most operations in all the machines of a program, once everything is inlined.
pub const PROGRAM_SIZE_MAX: usize = 200_000;
/// The most operations in one machine.
pub const MACHINE_SIZE_MAX: usize = 50_000;
/// The most machines and `by`s in a program.
pub const NODES_MAX: usize = 1_000;
/// The most states in one machine.
pub const STATES_MAX: usize = 1_000;
/// The most steps in one pattern.
pub const PATTERN_STEPS_MAX: usize = 64;
/// The most parts in one type: its fields, their fields, and so on.
pub const TYPE_PARTS_MAX: usize = 4_096;
/// The deepest nesting of a type.
pub const TYPE_DEPTH_MAX: usize = 32;
/// The most diagnostics that one run reports.
pub const DIAGNOSTICS_MAX: usize = 50;
/// The stack of the compiler's thread. Only the pages that it touches are ever backed by memory.
pub const STACK_BYTES: usize = 256 << 20;
