//! Finds an operator or function by its name.

use std::sync::LazyLock;

use hashbrown::HashMap;

use crate::families::{FAMILIES, REFUSED};
use crate::kernel::Call;
use crate::{Arg, Context, Error, Result, Typed, signature};

type Build = fn(Call, &Context) -> Result<Typed>;

pub(crate) struct Function {
    /// Its name and any other spellings, split by commas.
    pub names: &'static str,
    /// See [`signature`].
    pub forms: &'static str,
    pub doc: &'static str,
    build: Build,
}

pub(crate) const fn function(names: &'static str, forms: &'static str, doc: &'static str, build: Build) -> Function {
    Function { names, forms, doc, build }
}

impl Function {
    fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(", ")
    }
}

fn functions() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|(_, files)| files.iter().copied().flatten())
}

static BY_NAME: LazyLock<HashMap<&str, &Function>> =
    LazyLock::new(|| functions().flat_map(|function| function.names().map(move |name| (name, function))).collect());

/// The names of all operators and scalar functions, in upper case.
pub fn names() -> impl Iterator<Item = &'static str> {
    functions().flat_map(Function::names)
}

/// An operator or a function, by name. The [crate's documentation](crate) shows how SQL's syntax maps to it.
pub fn call(name: &str, args: Vec<Arg>, context: &Context) -> Result<Typed> {
    let upper = name.to_ascii_uppercase();
    let Some(function) = BY_NAME.get(upper.as_str()) else {
        return Err(match REFUSED.iter().find(|(names, _)| names.split(", ").any(|name| name == upper)) {
            Some((_, reason)) => Error::hinted(format!("the function {upper} is not supported"), *reason),
            None => Error::UnknownFunction { name: name.into(), similar: weir_core::suggest::similar(name, names()) },
        });
    };
    // Other spellings take the first name, so that they are one expression.
    let mut call = Call::new(function.names().next().unwrap_or_default(), Vec::new());
    for arg in args {
        match arg {
            Arg::Value(value) => call.args.push(value),
            Arg::Symbol(symbol) => call.symbols.push(symbol),
            Arg::Type(sql_type) => call.returning = Some(sql_type),
        }
    }
    (function.build)(signature::apply(function.forms, call, context)?, context)
}

/// For one function that is defined by others.
pub(crate) fn apply<const N: usize>(name: &str, args: [Typed; N], context: &Context) -> Result<Typed> {
    call(name, args.map(Arg::Value).into(), context)
}

pub(crate) fn wrong_arguments(call: &Call) -> Error {
    let types = call.args.iter().map(|arg| arg.kind().to_string());
    let given: Vec<_> = call.symbols.iter().cloned().chain(types).collect();
    let forms = BY_NAME.get(call.name.as_str()).map_or("", |function| function.forms);
    Error::WrongArguments {
        call: format!("`{}` to ({})", call.name, given.join(", ")),
        accepted: signature::describe(&call.name, forms).join(", "),
    }
}

/// The text of `docs/functions.md`.
pub fn reference() -> String {
    let mut page = String::from(include_str!("reference.md"));
    let row = |cells: [&str; 2]| format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    for (title, files) in FAMILIES {
        page += &format!("\n## {title}\n\n| Function | Result |\n| --- | --- |\n");
        for function in files.iter().copied().flatten() {
            let forms = function.names().flat_map(|name| signature::describe(name, function.forms));
            page += &row([&forms.map(|form| format!("`{form}`")).collect::<Vec<_>>().join("<br>"), function.doc]);
        }
    }
    page += "\n## Not supported\n\n| Function | Why |\n| --- | --- |\n";
    REFUSED.iter().fold(page, |page, (names, reason)| page + &row([names, reason]))
}
