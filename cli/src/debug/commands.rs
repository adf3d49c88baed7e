//! The table of commands, which also gives their help and completion.

use anyhow::{Result, bail};
use oclemu_debug::protocol::{Access, Motion};

use super::console::{Flow, Shell};
use super::{across, breakpoints, frames, help, info, listing, memory, running, scripts, values};

pub struct Command {
    /// The full name, then its short forms. Any other unambiguous prefix works too.
    pub names: &'static [&'static str],
    pub topic: Topic,
    pub usage: &'static str,
    /// A sentence, then any details and examples.
    pub help: &'static str,
    pub takes: Takes,
    pub repeat: Repeat,
    pub run: fn(&mut Shell, &str) -> Result<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Stopping,
    Moving,
    Looking,
    Scripts,
    Other,
}

/// What to complete after a command's name.
#[derive(Clone, Copy)]
pub enum Takes {
    Nothing,
    Location,
    Expression,
    Commands(&'static [Command]),
    AnyCommand,
    Catchable,
}

/// What an empty line does after a command.
#[derive(Clone, Copy)]
pub enum Repeat {
    Never,
    Same,
    /// The command without its arguments, which goes on from where it ended.
    Onward,
}

impl Repeat {
    pub fn line<'a>(self, word: &'a str, line: &'a str) -> &'a str {
        match self {
            Self::Never => "",
            Self::Onward if !line.ends_with('-') => word,
            Self::Same | Self::Onward => line,
        }
    }
}

macro_rules! table {
    ($($topic:ident $names:expr, $usage:literal, $takes:expr, $repeat:ident, $run:expr, $help:expr;)*) => {
        &[$(Command {
            names: &$names,
            topic: Topic::$topic,
            usage: $usage,
            help: $help,
            takes: { use Takes::*; $takes },
            repeat: Repeat::$repeat,
            run: $run,
        }),*]
    };
}

pub const COMMANDS: &[Command] = table! {
    Stopping ["break", "b", "br"], "[LOCATION] [item X,Y,Z | group X,Y,Z] [launch N] [if EXPRESSION]",
    Location, Never, |shell, text| breakpoints::code(shell, text, false),
    "Stop each time a line is entered.
LOCATION is LINE, FILE:LINE, a function or a kernel. A plain breakpoint is for the chosen
work-item; with none chosen, the first to arrive becomes it. A condition without `item` or `group`
is tested on every work-item. With --host, it may lie in the host's code.
  break 8
  break reduce.cl:8 item 130 if stride == 8
  break 12 if isnan(sum)
  break blur launch 3
  break main.cpp:40 if pass == 2";

    Stopping ["tbreak", "tb"], "[LOCATION] [item X,Y,Z | group X,Y,Z] [launch N] [if EXPRESSION]",
    Location, Never, |shell, text| breakpoints::code(shell, text, true),
    "Like break, but stop only once.
  tbreak 12 group 3";

    Stopping ["dprintf"], "LOCATION [item X,Y,Z | group X,Y,Z] [if EXPRESSION], FORMAT, ARGUMENTS",
    Location, Never, breakpoints::dprintf,
    "Print a message at a line, without stopping.
  dprintf 8, \"lid %d has %u\\n\", (int)lid, scratch[lid]
  dprintf 8 group 2, \"%v4f\\n\", colour";

    Stopping ["watch"], "EXPRESSION [item X,Y,Z | group X,Y,Z] [if EXPRESSION]",
    Expression, Never, |shell, text| breakpoints::watch(shell, text, Access::Write),
    "Stop when any work-item changes a variable or a buffer's elements.
The address is worked out once, now. With --host, it may be a variable or a buffer of the host.
  watch sum
  watch out[17]
  watch out[0]@64 if out[3] < 0";

    Stopping ["rwatch"], "EXPRESSION [item X,Y,Z | group X,Y,Z] [if EXPRESSION]",
    Expression, Never, |shell, text| breakpoints::watch(shell, text, Access::Read),
    "Stop when any work-item reads a variable or a buffer's elements.
  rwatch in[5]";

    Stopping ["awatch"], "EXPRESSION [item X,Y,Z | group X,Y,Z] [if EXPRESSION]",
    Expression, Never, |shell, text| breakpoints::watch(shell, text, Access::Any),
    "Stop when any work-item reads or writes a variable or a buffer's elements.
  awatch scratch[0]";

    Stopping ["catch"], "launch [KERNEL] [N] | nan | warning | throw | OPENCL_FUNCTION",
    Catchable, Never, |shell, text| breakpoints::catch(shell, text, false),
    "Stop at a launch, at a call of the host, where a NaN is made, or at warnings.
At a launch, arguments and buffers can be read, and `step` enters the kernel. Launches are
numbered from 1; after a kernel's name, N counts the launches of that kernel. With --host,
`catch throw` stops where a C++ exception is thrown.
  catch launch
  catch launch reverse 2
  catch clEnqueueReadBuffer
  catch nan";

    Stopping ["tcatch"], "launch [KERNEL] [N] | nan | warning | throw | OPENCL_FUNCTION",
    Catchable, Never, |shell, text| breakpoints::catch(shell, text, true),
    "Like catch, but stop only once.
  tcatch launch";

    Stopping ["condition"], "N [EXPRESSION]", Expression, Never, breakpoints::condition,
    "Change or remove the condition of a breakpoint.
  condition 1 lid > 3";

    Stopping ["ignore"], "N COUNT", Nothing, Never, breakpoints::ignore,
    "Pass a breakpoint this many times.
  ignore 1 100";

    Stopping ["commands"], "[N | N-M]...", Nothing, Never, scripts::commands,
    "Give a breakpoint commands to run when it stops; by default, the last one.
They follow on lines of their own, up to `end`. A first line `silent` hides the stop, and those
after one that moves the program are left out.
  commands 2
  silent
  across sum
  continue
  end";

    Stopping ["enable", "en"], "[delete] [N | N-M]...", Nothing, Never,
    |shell, text| breakpoints::enable(shell, text, true),
    "Turn on some breakpoints, or all. With `delete`, each is deleted when it has stopped once.
  enable 2";

    Stopping ["disable", "dis", "disa"], "[N | N-M]...", Nothing, Never,
    |shell, text| breakpoints::enable(shell, text, false),
    "Turn off some breakpoints, or all.
  disable 1 3-5";

    Stopping ["delete", "d", "de"], "[N | N-M]...", Nothing, Never, breakpoints::delete,
    "Delete some breakpoints, or all.
  delete 2";

    Stopping ["clear"], "[LOCATION]", Location, Never, breakpoints::clear,
    "Delete the breakpoints at a line or function.
  clear reduce.cl:8";

    Moving ["run", "r"], "", Nothing, Never, |shell, text| running::run(shell, text, false),
    "Start from the beginning. Edited sources are read again, and breakpoints stay.";

    Moving ["start"], "", Nothing, Never, |shell, text| running::run(shell, text, true),
    "Start from the beginning, and stop in the first kernel; with --host, in main.";

    Moving ["continue", "c", "cont"], "[N]", Nothing, Same, running::resume,
    "Go on to the next stop. With N, pass the present breakpoint N - 1 times.
  continue 10";

    Moving ["step", "s"], "[N]", Nothing, Same,
    |shell, text| running::step(shell, text, Motion::Step, false),
    "Move the chosen work-item to its next line, entering functions.
Its group moves along as far as it must.
  step 5";

    Moving ["next", "n"], "[N]", Nothing, Same,
    |shell, text| running::step(shell, text, Motion::Next, false),
    "Move the chosen work-item to its next line, over calls.
  next 5";

    Moving ["finish", "fin"], "", Nothing, Same, |shell, text| running::finish(shell, text, false),
    "Run until the selected function returns, and print its value.";

    Moving ["until", "u"], "[LOCATION]", Location, Same, running::until,
    "Like next, but leave a loop at its end; or run to a location.
  until 11";

    Moving ["advance"], "LOCATION", Location, Same, running::advance,
    "Run to a location, or until the selected function returns.
  advance horner";

    Moving ["reverse-step", "rs"], "[N]", Nothing, Same,
    |shell, text| running::step(shell, text, Motion::Step, true),
    "Go back one line, entering functions.
  reverse-step 3";

    Moving ["reverse-next", "rn"], "[N]", Nothing, Same,
    |shell, text| running::step(shell, text, Motion::Next, true),
    "Go back one line, over calls.
  reverse-next 3";

    Moving ["reverse-finish"], "", Nothing, Same, |shell, text| running::finish(shell, text, true),
    "Go back to the call of the selected function.";

    Moving ["reverse-continue", "rc"], "[N]", Nothing, Same,
    |shell, text| running::step(shell, text, Motion::Continue, true),
    "Go back to the last breakpoint or watchpoint, or to the start of the launch.";

    Moving ["item", "workitem", "wi"], "[X[,Y[,Z]] | any]", Nothing, Never, running::item,
    "Choose a work-item, also one that has not started or has finished.
One in another group is taken to the same line and iteration, if it gets there. After
`item any`, the first to reach a breakpoint becomes the chosen one.
  item 130
  item 12,7";

    Moving ["why"], "[-go] EXPRESSION", Expression, Never, values::why,
    "Name the line and work-item that last wrote a value. With -go, go back there.
  why out[17]
  why -go scratch[lid + 8]";

    Moving ["kill", "k"], "", Nothing, Never, running::kill, "End the launch or the program.";

    Looking ["print", "p", "call", "inspect"], "[/FORMAT] EXPRESSION", Expression, Same, values::print,
    "Print any OpenCL C expression.
Formats are x, z, d, u, o, t, c and f. `a[i]@n` is n elements. `$` is the last value, and `$3` the third.
  print colour.xyz * 2
  print/x hash
  print in[0]@8
  print length(p - q) > RADIUS";

    Looking ["output"], "[/FORMAT] EXPRESSION", Expression, Never, values::output,
    "Like print, but with no `$1 =` and no end of line.
  output/x flags";

    Looking ["across"], "[/FORMAT] EXPRESSION [launch | group X,Y,Z | item FIRST..LAST] [save FILE]",
    Expression, Never, across::across,
    "Show an expression in each work-item of the group, a range or the launch.
Each is seen at this call stack and iteration, or is \"not reached\". FILE is a .npy array or a
.png heat map.
  across scratch[lid]
  across sum item 0,0..15,7
  across iterations launch save iterations.png";

    Looking ["save", "dump"], "FILE EXPRESSION", Expression, Never, across::save,
    "Save a buffer, an image or an array as .npy or as a .png heat map.
  save out.npy out
  save first.png in[0]@4096";

    Looking ["set"], "var VARIABLE = EXPRESSION", Expression, Never, values::set,
    "Change a variable or memory. Going back and forward again repeats the change.
  set var sum = 0
  set var out[3] = 1.5f
  set $saved = sum";

    Looking ["display"], "[/FORMAT] [EXPRESSION]", Expression, Never, values::display,
    "Print an expression at each stop.
  display/x flags";

    Looking ["undisplay"], "[N]...", Nothing, Never, values::undisplay,
    "Remove some displays, or all.
  undisplay 1";

    Looking ["printf"], "FORMAT, ARGUMENTS", Expression, Same, values::printf,
    "Print as the kernel's printf would.
  printf \"%.3f\\n\", sum";

    Looking ["ptype", "pt"], "EXPRESSION | TYPE", Expression, Never,
    |shell, text| values::type_of(shell, text, true),
    "Show a type with its members.
  ptype struct Body";

    Looking ["whatis"], "EXPRESSION | TYPE", Expression, Never,
    |shell, text| values::type_of(shell, text, false),
    "Name the type of an expression.
  whatis v.lo";

    Looking ["x"], "[/COUNT FORMAT SIZE] ADDRESS", Expression, Onward, memory::examine,
    "Examine memory.
Formats are those of print, and s for a string. Sizes are b, h, w and g: 1, 2, 4 and 8 bytes.
  x/8dw in
  x/16xb &body";

    Looking ["gmem", "lmem", "pmem", "g", "gm", "lm", "pm"], "ADDRESS [BYTES]", Expression, Never,
    memory::dump,
    "Show bytes of global, local or private memory.
  gmem out 32";

    Looking ["list", "l"], "[LOCATION | FIRST,LAST | - | .]", Location, Onward, listing::list,
    "Show source text.
  list horner
  list poly.clh:1,8";

    Looking ["backtrace", "bt", "where"], "[full] [N]", Nothing, Never, frames::backtrace,
    "Show the kernel's frames, and then those of the host that launched it.
  backtrace full";

    Looking ["frame", "f"], "[N]", Nothing, Never, frames::frame,
    "Select a frame, or show the selected one.
  frame 1";

    Looking ["up"], "[N]", Nothing, Same, frames::up, "Select the caller's frame.";

    Looking ["down"], "[N]", Nothing, Same, frames::down, "Select the called function's frame.";

    Looking ["thread"], "[N]", Nothing, Never, frames::thread,
    "With --host, list the host's threads, or go to one.
  thread 2";

    Looking ["info", "i"], "SUBJECT", Commands(INFO), Never, info::info,
    "Describe the launch, its work-items, variables, sources or breakpoints.
With --host, other subjects go to gdb.
  info items";

    Other ["help", "h"], "[COMMAND]", AnyCommand, Never, help::help,
    "List the commands, or explain one.
  help break";

    Scripts ["echo"], "TEXT", Nothing, Never, values::echo,
    "Print text; \\n ends the line.
  echo after the loop\\n";

    Scripts ["source"], "FILE", Nothing, Never, scripts::source,
    "Run the commands in a file.
  source breakpoints.gdb";

    Scripts ["if"], "EXPRESSION", Expression, Never, scripts::open_if,
    "Run the lines up to `else` or `end` if an expression is true.
  if sum > 100
  print i
  else
  continue
  end";

    Scripts ["while"], "EXPRESSION", Expression, Never, scripts::open_while,
    "Repeat the lines up to `end` while an expression is true.
A command that fails ends the loop, as does Ctrl-C.
  set $i = 0
  while $i < 4
  print tile[$i]
  set $i++
  end";

    Scripts ["loop_break"], "", Nothing, Never, |shell, _| scripts::leave_loop(shell, true),
    "Leave the innermost `while`.";

    Scripts ["loop_continue"], "", Nothing, Never, |shell, _| scripts::leave_loop(shell, false),
    "Start the next turn of the innermost `while`.";

    Scripts ["define"], "NAME", Nothing, Never, scripts::define,
    "Make a command of the lines up to `end`.
Its arguments are $arg0, $arg1 and so on, and $argc counts them.
  define row
  print tile[$arg0][0]@16
  end";

    Scripts ["document"], "NAME", Nothing, Never, scripts::document,
    "Give one of your commands its help, on the lines up to `end`.";

    Scripts ["show"], "user [NAME]", Nothing, Never, scripts::show,
    "Show the commands that you have defined.";

    Scripts ["else"], "", Nothing, Never, |_, _| bail!("This \"else\" belongs to no \"if\"."),
    "Start the lines that an `if` runs when its expression is false.";

    Scripts ["end"], "", Nothing, Never, |_, _| bail!("This \"end\" belongs to no block."),
    "End the lines of `if`, `while`, `define`, `document` or `commands`.";

    Other ["gdb"], "COMMAND", Nothing, Never, frames::gdb,
    "With --host, pass a command that only looks or configures to the host's gdb.
  gdb info registers
  gdb thread apply all backtrace
  gdb set print pretty on";

    Other ["record"], "", Nothing, Never, running::record,
    "Not needed: every launch can be run backwards.";

    Other ["quit", "q", "exit"], "", Nothing, Never, quit, "End the program, and leave.";
};

pub const INFO: &[Command] = table! {
    Looking ["locals"], "", Nothing, Never, info::locals, "The variables of the selected frame.";
    Looking ["args"], "", Nothing, Never, info::arguments, "The arguments of the selected frame.";
    Looking ["items", "threads"], "", Nothing, Never, info::items,
    "Which work-items are where, grouped by line.";
    Looking ["item"], "", Nothing, Never, info::item, "The ids of the chosen work-item.";
    Looking ["launch"], "", Nothing, Never, info::launch, "The kernel and its range.";
    Looking ["buffers"], "", Nothing, Never, info::buffers,
    "The kernel's buffers, images and local memory.";
    Looking ["watchpoints"], "", Nothing, Never, breakpoints::list_watchpoints, "The watchpoints alone.";
    Looking ["breakpoints", "b"], "", Nothing, Never, breakpoints::list,
    "Breakpoints, watchpoints and catchpoints, with the reason for any that is pending.";
    Looking ["display"], "", Nothing, Never, values::list_displays, "What is printed at each stop.";
    Looking ["frame", "f"], "", Nothing, Never, frames::frame, "The selected frame.";
    Looking ["stack", "s"], "", Nothing, Never, frames::backtrace, "The same as backtrace.";
    Looking ["functions"], "[TEXT]", Location, Never, info::functions,
    "Kernels and functions, or those with TEXT in their names.";
    Looking ["sources", "source"], "", Nothing, Never, info::sources,
    "The source files of the programs built so far.";
    Looking ["macro"], "NAME", Expression, Never, info::definition, "The definition of a macro.";
};

/// Commands of gdb that are missing here, and what to do instead.
const MISSING: &[(&[&str], &str)] = &[
    (
        &["stepi", "si", "nexti", "ni", "disassemble"],
        "A kernel has no machine code here. For the host's, try \"gdb disassemble\".",
    ),
    (&["jump", "return"], "Go back with \"reverse-step\", or use \"set var\"."),
];

fn quit(shell: &mut Shell, _: &str) -> Result<()> {
    shell.flow = Flow::Quit;
    Ok(())
}

/// Splits off the command's name, which ends where `/x` or an expression begins.
pub fn split_word(line: &str) -> (&str, &str) {
    let ends_word = |&(at, c): &(usize, char)| {
        !(c.is_alphanumeric() || c == '_' || c == '-' && (at > 1 || line.starts_with('-')))
    };
    let end = line.char_indices().find(ends_word).map_or(line.len(), |(at, _)| at);
    if end == 0 { (line, "") } else { (&line[..end], line[end..].trim()) }
}

/// Finds a command by a name or a prefix. `family` is `"info "` for its subjects, else empty.
pub fn find(table: &'static [Command], word: &str, family: &str) -> Result<&'static Command> {
    if let Some(command) = table.iter().find(|command| command.names.contains(&word)) {
        return Ok(command);
    }
    let starts = |command: &&Command| command.names.iter().any(|name| name.starts_with(word));
    match table.iter().filter(starts).collect::<Vec<_>>()[..] {
        [command] => Ok(command),
        [] => {
            let missing = MISSING.iter().find(|(names, _)| names.contains(&word));
            if let Some((_, advice)) = missing.filter(|_| family.is_empty()) {
                bail!("gdb's \"{word}\" is not supported.  {advice}");
            }
            let distance = |name: &&str| strsim::damerau_levenshtein(name, word);
            let nearest = table.iter().map(|command| command.names[0]).min_by_key(distance);
            match nearest.filter(|name| distance(name) <= word.len() / 3) {
                Some(name) => {
                    bail!("Undefined {family}command: \"{word}\".  Did you mean \"{name}\"?")
                }
                None => {
                    let help = format!("help {family}");
                    bail!("Undefined {family}command: \"{word}\".  Try \"{}\".", help.trim())
                }
            }
        }
        ref several => {
            let names: Vec<_> = several.iter().map(|command| command.names[0]).collect();
            bail!("Ambiguous {family}command \"{word}\": {}.", names.join(", "))
        }
    }
}
