use crate::cli::context::Context;
use crate::cli::terminal;
use crate::model::*;
use crate::render::schema::Contract;

/// Print the JSON Schema of -o json and -o jsonl
///
/// Each answer has a definition under $defs, whose description names its commands.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch schema > runwatch.schema.json
  runwatch schema fleet")]
pub struct Args {
    /// Accept only this answer, such as fleet, run or history
    answer: Option<String>,
}

pub fn run(_context: &Context, args: Args) -> Result<Exit> {
    let contract = Contract::new();
    let names = contract.names();
    if let Some(name) = args.answer.as_ref().filter(|name| !names.contains(name)) {
        return Err(Error::usage(format!("there is no answer called `{name}`"))
            .hint(format!("choose one of {}", names.join(", "))));
    }
    terminal::print(&format!("{:#}\n", contract.document(args.answer.as_deref())))?;
    Ok(Exit::Done)
}
