//! `UNPIVOT`, as an `UNNEST` of one label and value for each listed column.

use weir_functions::{self as functions, literal};
use weir_types::TypeKind;

use super::{Binder, Field, Relation};
use crate::compile::Unnest;
use crate::diagnostic::{At, Result, Span};
use crate::execute::Layout;
use crate::logical;
use crate::syntax::ast::Unpivot;

impl Binder<'_> {
    pub(super) fn unpivot(&mut self, clause: &Unpivot, span: Span) -> Result<Relation> {
        let mut relation = self.table_ref(&clause.input)?;
        let values = self.exprs(clause.columns.iter().map(|(column, _)| column), &relation)?;
        let value_type = functions::common_type(values.iter().map(|value| &value.sql_type)).at(span)?;
        let is_listed =
            |field: &Field| values.iter().any(|it| logical::passed_id(&it.expr) == Some(&field.column.name));
        relation.fields.retain(|field| !is_listed(field));

        let pair = |(value, (_, label)): (_, &(_, String))| {
            let label = functions::cast(literal::string(label), &TypeKind::STRING, &self.context)?;
            functions::row(vec![label, functions::cast(value, &value_type.kind, &self.context)?])
        };
        let pairs = values.into_iter().zip(&clause.columns).map(pair).collect::<functions::Result<_>>().at(span)?;
        let pairs = functions::array(pairs, &self.context).at(span)?;
        let collection = self.columns(&mut relation, vec![pairs])?.remove(0).name;
        let [label, value] = [TypeKind::STRING.not_null(), value_type].map(|own| self.shared.ids.column(own));
        let outputs = vec![label.clone(), value.clone()];
        let layout = Layout::Elements;
        relation.push(Unnest { collection, layout, keeps_empty: false, with_ordinality: false, outputs })?;
        let is_present = (!clause.includes_nulls).then(|| logical::column_expr(&value.name).is_not_null());
        relation.map_plan(|plan| Ok(logical::filter(plan, is_present)))?;
        relation.fields.extend([Field::new(&clause.label.text, label), Field::new(&clause.value.text, value)]);
        Ok(relation)
    }
}
