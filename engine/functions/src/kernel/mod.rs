//! Turns a closure over a batch into a DataFusion function.
//!
//! Two functions are equal when their names and types are, so whatever else a closure captures, such as a time
//! zone, must be put into the name with [`Call::detail`]. Constants that it prepares stay among the arguments.

mod batch;
mod lists;
mod prepared;

use std::fmt;
use std::hash::{Hash, Hasher};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::{DataFusionError, ScalarValue};
use datafusion_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use weir_types::{SqlType, TypeKind};

pub(crate) use self::batch::{Batch, Texts, Values, check_size};
pub(crate) use self::lists::{Keys, Lists, flatten, list_of, pairs_of, take_rows};
pub(crate) use self::prepared::Prepared;
use crate::compile::fold;
use crate::{Error, Result, Typed};

/// The outcome of evaluating, as opposed to planning.
pub(crate) type Run<T = ArrayRef> = datafusion_common::Result<T>;

/// Fails the job. The message names the value, and what to do.
#[cold]
pub(crate) fn failure(message: impl Into<String>) -> DataFusionError {
    DataFusionError::Execution(message.into())
}

/// A call that is being planned.
pub(crate) struct Call {
    pub name: String,
    pub args: Vec<Typed>,
    pub symbols: Vec<String>,
    pub returning: Option<SqlType>,
    details: Vec<String>,
    nullable: Option<bool>,
    sees_nulls: bool,
    folds: bool,
    volatility: Volatility,
}

impl Call {
    /// Unless it is told otherwise, the result is NULL exactly where an argument is.
    pub fn new(name: impl Into<String>, args: Vec<Typed>) -> Self {
        Self {
            name: name.into(),
            args,
            symbols: Vec::new(),
            returning: None,
            details: Vec::new(),
            nullable: None,
            sees_nulls: false,
            folds: true,
            volatility: Volatility::Immutable,
        }
    }

    pub fn kind(&self, index: usize) -> TypeKind {
        self.args[index].kind().clone()
    }

    /// The first `N` arguments, which the function's signature has promised.
    pub fn operands<const N: usize>(self) -> [Typed; N] {
        let mut args = self.args.into_iter();
        std::array::from_fn(|_| args.next().expect("the signature has been checked"))
    }

    /// Supplies the optional argument `index` if it was left out.
    pub fn or(mut self, index: usize, default: Typed) -> Self {
        if self.args.len() == index {
            self.args.push(default);
        }
        self
    }

    /// Replaces the argument `index`.
    pub fn convert(mut self, index: usize, convert: impl FnOnce(Typed) -> Result<Typed>) -> Result<Self> {
        let converted = convert(self.args.remove(index))?;
        self.args.insert(index, converted);
        Ok(self)
    }

    pub fn detail(mut self, detail: impl fmt::Display) -> Self {
        self.details.push(detail.to_string());
        self
    }

    /// The result may be NULL although no argument is.
    pub fn nullable(self) -> Self {
        Self { nullable: Some(true), ..self }
    }

    /// Rows with NULL arguments are not skipped.
    pub fn sees_nulls(self, nullable: bool) -> Self {
        Self { sees_nulls: true, nullable: Some(nullable), ..self }
    }

    /// Stays a call even on constants, so that an enclosing function can recognise it.
    pub fn unfolded(self) -> Self {
        Self { folds: false, ..self }
    }

    pub fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    /// The error for arguments that fit the signature one by one, but not together.
    pub fn mismatch(&self) -> Error {
        crate::registry::wrong_arguments(self)
    }

    pub fn returns(self, kind: TypeKind, kernel: impl Fn(&Batch) -> Run + Send + Sync + 'static) -> Result<Typed> {
        Ok(self.finish(kind, Box::new(kernel)))
    }

    fn finish(self, kind: TypeKind, kernel: Kernel) -> Typed {
        let details = [self.symbols, self.details].concat();
        let nullable = self.nullable.unwrap_or_else(|| self.args.iter().any(|arg| arg.sql_type.nullable));
        let (args, kinds): (Vec<Expr>, _) = self.args.into_iter().map(|arg| (arg.expr, arg.sql_type.kind)).unzip();
        let signature = match args.len() {
            0 => Signature::nullary(self.volatility),
            count => Signature::any(count, self.volatility),
        };
        let name = if details.is_empty() { self.name } else { format!("{}[{}]", self.name, details.join(", ")) };
        let identity = Identity { name, kinds, result: kind.to_arrow() };
        let function = ScalarUDF::new_from_impl(Function { identity, signature, sees_nulls: self.sees_nulls, kernel });
        let call = Typed::new(function.call(args), SqlType { kind, nullable });
        if self.folds { fold(call) } else { call }
    }
}

type Kernel = Box<dyn Fn(&Batch) -> Run + Send + Sync>;

#[derive(Debug, PartialEq, Eq, Hash)]
struct Identity {
    name: String,
    kinds: Vec<TypeKind>,
    result: DataType,
}

struct Function {
    identity: Identity,
    signature: Signature,
    sees_nulls: bool,
    kernel: Kernel,
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity.fmt(f)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.identity.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Run<DataType> {
        Ok(self.identity.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Run<ColumnarValue> {
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(arrow::array::new_empty_array(&self.identity.result)));
        }
        let once = self.signature.volatility != Volatility::Volatile
            && call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let rows = if once { 1 } else { call.number_rows };
        let result = (self.kernel)(&Batch::new(call.args, rows, &self.identity.result, self.sees_nulls)?)?;
        Ok(if once {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?)
        } else {
            ColumnarValue::Array(result)
        })
    }
}
